/**
 * The cpu engine, in plain Java over Arrow vectors. It is the reference for the cudf engine, and
 * runs jobs on machines without a GPU.
 *
 * <p>Read {@link io.flinkgpu.core.engine.cpu.CpuEngine} first. The scalar functions are in {@code
 * CpuFunctions}.
 */
@NullMarked
package io.flinkgpu.core.engine.cpu;

import org.jspecify.annotations.NullMarked;
