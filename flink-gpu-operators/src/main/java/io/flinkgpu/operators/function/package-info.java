/**
 * Runs the {@code KeyedGpuFunction} of {@code KeyedGpuStream.process}, and keeps its table state.
 * Read {@code FunctionOperator} first. Within a call, every table has the event time as its last
 * column.
 */
@NullMarked
package io.flinkgpu.operators.function;

import org.jspecify.annotations.NullMarked;
