package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.lastValue;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Changelogs that retract rows which they never inserted, as one read from its middle does. */
class UnmatchedRetractionTest {
    static final List<ChangelogQueryCase> GROUPS =
            List.of(
                    ChangelogQueryCase.sql(
                            "GroupAggregate",
                            "SELECT k, COUNT(*), COUNT(v), SUM(v), AVG(d), MIN(v), MAX(v), MAX(s),"
                                    + " MIN(v) FILTER (WHERE d > 0), FIRST_VALUE(v), LAST_VALUE(s)"
                                    + " FROM unmatched GROUP BY k"),
                    ChangelogQueryCase.sql(
                            "GroupAggregate",
                            "SELECT k, COUNT(DISTINCT v), SUM(DISTINCT v), COUNT(DISTINCT v) FILTER"
                                + " (WHERE d > 0), COUNT(DISTINCT s) FROM unmatched GROUP BY k"),
                    ChangelogQueryCase.sql(
                            "GroupAggregate",
                            "SELECT COUNT(*), MIN(d), MAX(v), COUNT(DISTINCT v) FROM unmatched"),
                    ChangelogQueryCase.stream(
                            "GroupAggregate",
                            "SELECT s, COUNT(*), SUM(DISTINCT v), MIN(v), LAST_VALUE(v) FROM"
                                    + " unmatched GROUP BY s",
                            streams ->
                                    streams.apply("unmatched")
                                            .keyBy("s")
                                            .aggregate(
                                                    count(),
                                                    sum(col("v")).distinct(),
                                                    min(col("v")),
                                                    lastValue(col("v")))));

    private static final String CALLS =
            "COUNT(*), SUM(v), MIN(v), MAX(v), COUNT(DISTINCT v), MAX(d) FILTER (WHERE v > 1)";

    static final List<ChangelogQueryCase> WINDOWS =
            List.of(
                    inWindows("k", "TUMBLE(TABLE %s, DESCRIPTOR(ts), INTERVAL '5' SECOND)"),
                    inWindows(
                            "s",
                            "CUMULATE(TABLE %s, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '12'"
                                    + " SECOND)"),
                    // With one key no slice is empty, where Flink would leave out a window.
                    inWindows(
                            "id < 0",
                            "HOP(TABLE %s, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6'"
                                    + " SECOND)"),
                    inGroupWindows(
                            "Window", CALLS, "HOP", "INTERVAL '2' SECOND, INTERVAL '6' SECOND"),
                    inGroupWindows("Session", CALLS, "SESSION", "INTERVAL '1' HOUR"),
                    inGroupWindows(
                            "Session",
                            "COUNT(*), SUM(v), COUNT(DISTINCT v)",
                            "SESSION",
                            "INTERVAL '1' SECOND"));

    private static ChangelogQueryCase inWindows(String key, String windows) {
        return ChangelogQueryCase.sql(
                "Window",
                String.format(
                        "SELECT %1$s, window_end, %2$s FROM %3$s GROUP BY %1$s, window_start,"
                                + " window_end",
                        key, CALLS, windows.formatted("recent_unmatched")));
    }

    private static ChangelogQueryCase inGroupWindows(
            String operator, String calls, String kind, String lengths) {
        return ChangelogQueryCase.sql(
                operator,
                String.format(
                        "SELECT s, %1$s_END(ts, %2$s), %3$s FROM recent_unmatched GROUP BY s,"
                                + " %1$s(ts, %2$s)",
                        kind, lengths, calls));
    }

    @AfterEach
    void forgetResults() {
        Materialized.forgetAll();
    }

    /** A key's inserts, and for negative numbers its deletes. */
    private static Stream<Row> changes(int key, int... values) {
        return IntStream.of(values)
                .mapToObj(
                        value ->
                                ChangelogInputs.of(
                                        value < 0 ? RowKind.DELETE : RowKind.INSERT,
                                        Math.abs(value),
                                        key,
                                        1));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 1000})
    void smallCasesEndAsOnStockFlink(int batchRows, @TempDir Path folder) throws Exception {
        String query = "SELECT k, COUNT(*), SUM(v), MIN(v), MAX(v), COUNT(DISTINCT v) FROM ";
        List<ChangelogQueryCase> cases =
                List.of(
                        ChangelogQueryCase.sql("GroupAggregate", query + "unmatched GROUP BY k"),
                        ChangelogQueryCase.sql(
                                "Window",
                                query
                                        + "TUMBLE(TABLE unmatched, DESCRIPTOR(ts), INTERVAL '1'"
                                        + " SECOND) GROUP BY k, window_start, window_end"));
        List<Row> rows =
                Stream.of(
                                changes(1, 1, -9, 2, 3),
                                changes(2, -5, 7, 8),
                                changes(3, 1, 2, -1, -1, 3),
                                changes(4, 1, 2, 3, -4, 4),
                                changes(5, -3))
                        .flatMap(Function.identity())
                        .toList();
        ChangelogTestJob job =
                new ChangelogTestJob(
                        cases,
                        true,
                        new Configuration().set(GpuOptions.BATCH_MAX_ROWS, batchRows),
                        folder);
        try (RunningJob running = new RunningJob(job.env)) {
            job.feed(running, name -> rows, 1000);
        }

        assertThat(job.results.get(0).rows())
                .containsExactly(
                        "+I[1, 2, 5, 2, 3, 2]",
                        "+I[2, 2, 15, 7, 8, 2]",
                        "+I[3, 1, 3, 3, 3, 1]",
                        "+I[4, 3, 6, 1, 4, 3]");
        assertThat(job.results.get(1).rows())
                .containsExactly(
                        "+I[1, 2, -3, 1, 3, 3]",
                        "+I[2, 1, 10, 7, 8, 2]",
                        "+I[3, 1, 4, 2, 3, 2]",
                        "+I[4, 3, 6, 1, 4, 3]",
                        "+I[5, -1, -3, null, null, 0]");
    }

    @Test
    void aLongSessionKeepsItsResultWhenItsRowsAreCompacted(@TempDir Path folder) throws Exception {
        List<ChangelogQueryCase> cases =
                List.of(
                        inGroupWindows(
                                "Session", "MIN(v), MAX(v)", "SESSION", "INTERVAL '1' HOUR"));
        // The 9 becomes the MAX when the 3 is retracted, and must outlast the compactions.
        List<Row> rows =
                Stream.concat(
                                changes(1, 2, 3, -9, -3),
                                changes(1, IntStream.generate(() -> 2).limit(20_000).toArray()))
                        .toList();
        rows.forEach(row -> row.setField(2, "key"));
        ChangelogTestJob job =
                new ChangelogTestJob(
                        cases,
                        true,
                        new Configuration().set(GpuOptions.BATCH_MAX_ROWS, 2000),
                        folder);
        try (RunningJob running = new RunningJob(job.env)) {
            job.feed(running, name -> rows, Duration.ofHours(2).toMillis());
        }
        assertThat(job.results.get(0).rows())
                .containsExactly("+I[key, 1970-01-01T01:00:00.001, 2, 9]");
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void windows(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.withoutSplit().run(WINDOWS, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void groups(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.withoutSplit().run(GROUPS, folder);
    }
}
