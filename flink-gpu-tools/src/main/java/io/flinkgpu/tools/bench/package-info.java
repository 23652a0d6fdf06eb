/**
 * The benchmark: Nexmark's events, through flink-gpu and through stock Flink SQL on one cluster.
 */
@NullMarked
package io.flinkgpu.tools.bench;

import org.jspecify.annotations.NullMarked;
