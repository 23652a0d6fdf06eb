/**
 * The base classes of all GPU operators, and the operators that need no shuffle. Those filter,
 * project and repeat rows, call functions, generate watermarks, and convert between tables and a
 * DataStream's elements.
 *
 * <p>Read {@link io.flinkgpu.operators.runtime.GpuOperator} first, and then {@link
 * io.flinkgpu.operators.runtime.BatchScope}, through which operators use the engine.
 */
@NullMarked
package io.flinkgpu.operators.runtime;

import org.jspecify.annotations.NullMarked;
