/**
 * The DataStream API of flink-gpu: streams whose rows are processed in batches on the GPU.
 *
 * <p>Read {@link io.flinkgpu.operators.api.GpuStream} first. Its {@code keyBy} leads to aggregates,
 * windows, joins, Top-N and functions with state. The streams only describe a job, as Flink's
 * {@code DataStream} does, and nothing runs until the environment executes it.
 */
@NullMarked
package io.flinkgpu.operators.api;

import org.jspecify.annotations.NullMarked;
