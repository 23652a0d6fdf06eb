/** Aggregates OVER the rows before each row, in event time. */
@NullMarked
package io.flinkgpu.operators.over;

import org.jspecify.annotations.NullMarked;
