/**
 * Stores benchmark runs in a SQLite database, and reports them as HTML and as text. Read {@link
 * io.flinkgpu.benchmarks.results.Run} first, and then {@link
 * io.flinkgpu.benchmarks.results.RunStore} or {@link io.flinkgpu.benchmarks.results.HtmlReport}.
 */
@NullMarked
package io.flinkgpu.benchmarks.results;

import org.jspecify.annotations.NullMarked;
