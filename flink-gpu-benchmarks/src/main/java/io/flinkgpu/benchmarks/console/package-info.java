/** What a benchmark prints while it runs. */
@NullMarked
package io.flinkgpu.benchmarks.console;

import org.jspecify.annotations.NullMarked;
