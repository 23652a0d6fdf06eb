/** Keeps the runs of benchmarks in a database, and shows them. */
@NullMarked
package io.flinkgpu.benchmarks.results;

import org.jspecify.annotations.NullMarked;
