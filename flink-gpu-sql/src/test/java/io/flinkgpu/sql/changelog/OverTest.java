package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.countDistinct;
import static io.flinkgpu.operators.api.Aggregates.lag;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;

import io.flinkgpu.operators.api.Frame;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** OVER in event time. */
class OverTest {
    static final List<ChangelogQueryCase> IN_SQL =
            List.of(
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, COUNT(*) OVER w, SUM(v) OVER w, AVG(d) OVER w, MIN(s) OVER"
                                + " w, MAX(d) OVER w, SUM(CAST(d AS DECIMAL(10, 2))) OVER w,"
                                + " VAR_POP(d) OVER w, COUNT(DISTINCT v) OVER w, SUM(DISTINCT v)"
                                + " OVER w, COUNT(DISTINCT s) OVER w, FIRST_VALUE(s) OVER w,"
                                + " LAST_VALUE(v) OVER w FROM events WINDOW w AS (PARTITION BY k"
                                + " ORDER BY ts ROWS UNBOUNDED PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, COUNT(*) OVER w, SUM(v) OVER w, AVG(d) OVER w, MIN(s) OVER"
                                + " w, MAX(d) OVER w, SUM(CAST(d AS DECIMAL(10, 2))) OVER w,"
                                + " VAR_POP(d) OVER w, COUNT(DISTINCT v) OVER w, SUM(DISTINCT v)"
                                + " OVER w, COUNT(DISTINCT s) OVER w, FIRST_VALUE(s) OVER w,"
                                + " LAST_VALUE(v) OVER w FROM events WINDOW w AS (PARTITION BY k"
                                + " ORDER BY ts RANGE UNBOUNDED PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, COUNT(*) OVER w, SUM(v) OVER w, AVG(d) OVER w, MIN(s) OVER"
                                + " w, MAX(d) OVER w, SUM(CAST(d AS DECIMAL(10, 2))) OVER w,"
                                + " VAR_POP(d) OVER w, COUNT(DISTINCT v) OVER w, SUM(DISTINCT v)"
                                + " OVER w, COUNT(DISTINCT s) OVER w FROM events WINDOW w AS"
                                + " (PARTITION BY k ORDER BY ts ROWS 4 PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, COUNT(*) OVER w, SUM(v) OVER w, AVG(d) OVER w, MIN(s) OVER"
                                + " w, MAX(d) OVER w, SUM(CAST(d AS DECIMAL(10, 2))) OVER w,"
                                + " VAR_POP(d) OVER w, COUNT(DISTINCT v) OVER w, SUM(DISTINCT v)"
                                + " OVER w, COUNT(DISTINCT s) OVER w FROM events WINDOW w AS"
                                + " (PARTITION BY k ORDER BY ts RANGE INTERVAL '2' SECOND"
                                + " PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, SUM(v) OVER w, MAX(s) OVER w FROM events WINDOW w AS ("
                                    + " ORDER BY ts ROWS 70 PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, FIRST_VALUE(id) OVER w, LAST_VALUE(id) OVER w FROM events"
                                    + " WINDOW w AS (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING)"),
                    ChangelogQueryCase.sql(
                            "Over",
                            "SELECT id, LAG(v) OVER w, LAG(s, 3) OVER w, LAG(k, 2, -1) OVER w,"
                                    + " LAG(tags) OVER w, SUM(v) OVER w FROM events WINDOW w AS"
                                    + " (PARTITION BY k ORDER BY ts )"));

    static final List<ChangelogQueryCase> IN_STREAMS =
            List.of(
                    ChangelogQueryCase.stream(
                            "Over",
                            "SELECT id, k, v, SUM(v) OVER w, COUNT(DISTINCT v) OVER w FROM events"
                                    + " WINDOW w AS (PARTITION BY k ORDER BY ts RANGE INTERVAL '2'"
                                    + " SECOND PRECEDING)",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .over(
                                                    Frame.range(Duration.ofSeconds(2)),
                                                    sum(col("v")),
                                                    countDistinct(col("v")))),
                    ChangelogQueryCase.stream(
                            "Over",
                            "SELECT id, k, v, MIN(v) OVER w FROM events WINDOW w AS (PARTITION BY k"
                                    + " ORDER BY ts ROWS 3 PRECEDING)",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .over(Frame.rows(3), min(col("v")))),
                    ChangelogQueryCase.stream(
                            "Over",
                            "SELECT id, k, v, LAG(v, 2) OVER w, COUNT(*) OVER w FROM events WINDOW"
                                    + " w AS (PARTITION BY k ORDER BY ts )",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .over(
                                                    Frame.unboundedRange(),
                                                    lag(col("v"), 2),
                                                    count())));

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void inSql(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(IN_SQL, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void inStreams(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(IN_STREAMS, folder);
    }
}
