/**
 * The benchmark: Nexmark's events, through flink-gpu and through stock Flink SQL on one cluster.
 */
@NullMarked
package io.flinkgpu.benchmarks.jobs;

import org.jspecify.annotations.NullMarked;
