/**
 * {@code ./flink-gpu bench state}: each tier's transfers beside their ceiling, and checkpoints of a
 * large state.
 */
@NullMarked
package io.flinkgpu.benchmarks.state;

import org.jspecify.annotations.NullMarked;
