/**
 * The low-level access that flink-gpu's own CUDA kernels need: device memory, columns as addresses,
 * copies between host and device, and kernel launches. Start with {@link
 * io.flinkgpu.core.kernel.Device} and {@link io.flinkgpu.core.kernel.KernelDevice}.
 *
 * <p>Tests implement these interfaces over kernels compiled for the CPU, so code written against
 * them also runs without a GPU.
 */
@NullMarked
package io.flinkgpu.core.kernel;

import org.jspecify.annotations.NullMarked;
