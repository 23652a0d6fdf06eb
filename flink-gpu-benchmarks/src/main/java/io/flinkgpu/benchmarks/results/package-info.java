/**
 * Stores benchmark runs in a SQLite database, and reports them as HTML and as text. Read {@link
 * io.flinkgpu.tools.bench.results.Run} first, and then {@link
 * io.flinkgpu.tools.bench.results.RunStore} or {@link io.flinkgpu.tools.bench.results.HtmlReport}.
 */
@NullMarked
package io.flinkgpu.benchmarks.results;

import org.jspecify.annotations.NullMarked;
