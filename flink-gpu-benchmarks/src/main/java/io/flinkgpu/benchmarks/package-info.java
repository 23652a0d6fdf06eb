/**
 * The command {@code ./flink-gpu bench}, whose entry point is {@link io.flinkgpu.benchmarks.Bench}.
 */
@NullMarked
package io.flinkgpu.benchmarks;

import org.jspecify.annotations.NullMarked;
