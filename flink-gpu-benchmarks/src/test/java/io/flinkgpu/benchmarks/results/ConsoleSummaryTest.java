package io.flinkgpu.benchmarks.results;

import static io.flinkgpu.benchmarks.results.MadeUpRun.ours;
import static io.flinkgpu.benchmarks.results.MadeUpRun.runs;
import static io.flinkgpu.benchmarks.results.MadeUpRun.stock;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import org.junit.jupiter.api.Test;

class ConsoleSummaryTest {
    private static List<String> lines(MadeUpRun... runs) {
        StringWriter text = new StringWriter();
        ConsoleSummary.print(runs(runs), new PrintWriter(text));
        return text.toString().lines().map(line -> line.replaceAll(" +", " ")).toList();
    }

    @Test
    void ratiosAreAveragedAndShortRunsNamed() {
        assertThat(
                        lines(
                                stock("q1", 1000),
                                ours("q1", 2000),
                                stock("a|%s", 1000),
                                ours("a|%s", 8000).millis(1000),
                                ours("q3", 5)))
                .anyMatch(line -> line.startsWith("q1 1,000 2,000 2.00 "))
                .anyMatch(line -> line.startsWith("a|%s 1,000 8,000 8.00 "))
                .noneMatch(line -> line.startsWith("q3"))
                .contains("Geometric mean of the ratios: 4.00")
                .anyMatch(line -> line.startsWith("Too short for a fair figure: a|%s. "));
    }

    @Test
    void stocksLatencyStandsOnceAboveEachBatchSizes() {
        assertThat(
                        lines(
                                stock("q0", 1000).steady(5, 9),
                                ours("q0", 1000).batch(16).steady(30, 60),
                                ours("q0", 1000).batch(4).steady(20, 40)))
                .endsWith(
                        "q0 stock 5 9 10 7",
                        "q0 cudf 4 MiB 20 40 41 7",
                        "q0 cudf 16 MiB 30 60 61 7");
    }

    @Test
    void aSeriesThatFailedBeforeItsFirstRunHasNoSummary() {
        assertThat(lines()).isEmpty();
    }
}
