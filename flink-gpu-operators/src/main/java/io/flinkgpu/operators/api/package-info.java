/** The DataStream API of flink-gpu. It starts at {@link io.flinkgpu.operators.api.GpuStream}. */
@NullMarked
package io.flinkgpu.operators.api;

import org.jspecify.annotations.NullMarked;
