/** Aggregate functions and keys, in the terms of an engine's reductions. */
@NullMarked
package io.flinkgpu.operators.aggregate;

import org.jspecify.annotations.NullMarked;
