/**
 * What our own CUDA kernels need: device memory, columns by address, and a way to launch. Code
 * written against it also runs over the kernels' host build, where there is no GPU.
 */
@NullMarked
package io.flinkgpu.core.kernel;

import org.jspecify.annotations.NullMarked;
