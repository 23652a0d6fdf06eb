/**
 * The command {@code bench}, which times queries on flink-gpu and on stock Flink, with one broker
 * and one cluster for both. A "side" is either of the two, a "setup" is one configuration of a
 * side, and a "run" is one timed job. Read {@link io.flinkgpu.benchmarks.jobs.GridBench} first, and
 * then {@link io.flinkgpu.benchmarks.jobs.RunSeries}.
 */
@NullMarked
package io.flinkgpu.benchmarks.jobs;

import org.jspecify.annotations.NullMarked;
