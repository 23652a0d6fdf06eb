/** Joins of two streams over table state, and lookups in an outside table. */
@NullMarked
package io.flinkgpu.operators.join;

import org.jspecify.annotations.NullMarked;
