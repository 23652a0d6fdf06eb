package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.countDistinct;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Sessions, and windows of any kind over updates. */
class SessionTest {
    static final List<ChangelogQueryCase> SESSIONS =
            List.of(
                    ChangelogQueryCase.sql(
                            "Session",
                            "SELECT k, window_start, window_end, window_time, COUNT(*), SUM(v),"
                                + " MIN(s), AVG(d) FROM SESSION(TABLE events PARTITION BY k,"
                                + " DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY k, window_start,"
                                + " window_end, window_time"),
                    ChangelogQueryCase.sql(
                            "Session",
                            "SELECT s, SESSION_START(ts, INTERVAL '1' SECOND), SESSION_END(ts,"
                                    + " INTERVAL '1' SECOND), COUNT(DISTINCT v), COUNT(DISTINCT k),"
                                    + " MAX(d) FROM events GROUP BY s, SESSION(ts, INTERVAL '1'"
                                    + " SECOND)"),
                    ChangelogQueryCase.sql(
                            "Session",
                            "SELECT SESSION_END(ts, INTERVAL '0.2' SECOND), COUNT(*) FROM events"
                                    + " GROUP BY SESSION(ts, INTERVAL '0.2' SECOND)"),
                    ChangelogQueryCase.sql(
                            "Session",
                            "SELECT k, SESSION_START(ts, INTERVAL '1' SECOND), COUNT(*), SUM(v),"
                                    + " MAX(v) FROM recent GROUP BY k, SESSION(ts, INTERVAL '1'"
                                    + " SECOND)"),
                    ChangelogQueryCase.sql(
                            "SessionRows",
                            "SELECT id, tags, window_start, window_end, window_time FROM"
                                + " SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL"
                                + " '1' SECOND)"),
                    ChangelogQueryCase.stream(
                            "Session",
                            "SELECT k, window_start, window_end, COUNT(DISTINCT s), SUM(d) FROM"
                                + " SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL"
                                + " '1' SECOND) GROUP BY k, window_start, window_end",
                            streams ->
                                    streams.apply("events")
                                            .keyBy("k")
                                            .session(Duration.ofSeconds(1))
                                            .aggregate(countDistinct(col("s")), sum(col("d")))));

    static final List<ChangelogQueryCase> WINDOWS_OVER_UPDATES =
            List.of(
                    ChangelogQueryCase.sql(
                            "Window",
                            "SELECT k, window_end, COUNT(*), SUM(v), AVG(d), MIN(s), MAX(v),"
                                    + " COUNT(DISTINCT v) FROM TUMBLE(TABLE recent, DESCRIPTOR(ts),"
                                    + " INTERVAL '3' SECOND) GROUP BY k, window_start, window_end"),
                    ChangelogQueryCase.sql(
                            "Window",
                            "SELECT s, HOP_END(ts, INTERVAL '2' SECOND, INTERVAL '4' SECOND),"
                                    + " SUM(v), MAX(d) FILTER (WHERE v > 0) FROM recent GROUP BY s,"
                                    + " HOP(ts, INTERVAL '2' SECOND, INTERVAL '4' SECOND)"),
                    ChangelogQueryCase.stream(
                            "Window",
                            "SELECT k, TUMBLE_START(ts, INTERVAL '3' SECOND), TUMBLE_END(ts,"
                                + " INTERVAL '3' SECOND), SUM(v), MIN(d) FROM recent GROUP BY k,"
                                + " TUMBLE(ts, INTERVAL '3' SECOND)",
                            streams ->
                                    streams.apply("recent")
                                            .keyBy("k")
                                            .tumble(Duration.ofSeconds(3))
                                            .aggregate(sum(col("v")), min(col("d")))));

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void sessions(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(SESSIONS, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void windowsOverUpdates(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(WINDOWS_OVER_UPDATES, folder);
    }
}
