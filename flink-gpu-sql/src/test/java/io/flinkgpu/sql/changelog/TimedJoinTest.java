package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Joins that go by event time. */
class TimedJoinTest {
    static final List<ChangelogQueryCase> IN_SQL =
            List.of(
                    ChangelogQueryCase.sql(
                            "IntervalJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a JOIN others b"
                                + " ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '1' SECOND AND"
                                + " a.ts + INTERVAL '2' SECOND"),
                    ChangelogQueryCase.sql(
                            "IntervalJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a FULL JOIN"
                                    + " others b ON a.k = b.k AND a.v < b.v AND b.ts BETWEEN a.ts -"
                                    + " INTERVAL '1' SECOND AND a.ts + INTERVAL '2' SECOND"),
                    ChangelogQueryCase.sql(
                            "IntervalJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a LEFT JOIN"
                                + " others b ON a.s = b.s AND b.ts > a.ts + INTERVAL '1' SECOND AND"
                                + " b.ts < a.ts + INTERVAL '2' SECOND"),
                    ChangelogQueryCase.sql(
                            "IntervalJoin",
                            "SELECT window_end, COUNT(*) FROM TUMBLE((SELECT a.ts FROM events a"
                                + " RIGHT JOIN others b ON a.k = b.k AND b.ts BETWEEN a.ts -"
                                + " INTERVAL '1' SECOND AND a.ts + INTERVAL '2' SECOND WHERE a.id"
                                + " IS NOT NULL), DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY"
                                + " window_start, window_end"),
                    ChangelogQueryCase.sql(
                            "WindowJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM (SELECT * FROM HOP(TABLE"
                                + " events, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '4'"
                                + " SECOND)) a JOIN (SELECT * FROM HOP(TABLE others,"
                                + " DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '4' SECOND)) b ON"
                                + " a.k = b.k AND a.window_start = b.window_start AND a.window_end"
                                + " = b.window_end"),
                    ChangelogQueryCase.sql(
                            "WindowJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM (SELECT * FROM"
                                + " TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '3' SECOND)) a"
                                + " FULL JOIN (SELECT * FROM TUMBLE(TABLE others, DESCRIPTOR(ts),"
                                + " INTERVAL '3' SECOND)) b ON a.k = b.k AND a.v < b.v AND"
                                + " a.window_start = b.window_start AND a.window_end ="
                                + " b.window_end"),
                    ChangelogQueryCase.sql(
                            "WindowJoin",
                            "SELECT id FROM (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts),"
                                + " INTERVAL '3' SECOND)) a WHERE EXISTS (SELECT 1 FROM (SELECT *"
                                + " FROM TUMBLE(TABLE others, DESCRIPTOR(ts), INTERVAL '3' SECOND))"
                                + " b WHERE a.k = b.k AND a.window_start = b.window_start AND"
                                + " a.window_end = b.window_end)"),
                    ChangelogQueryCase.sql(
                            "WindowJoin",
                            "SELECT id FROM (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts),"
                                + " INTERVAL '3' SECOND)) a WHERE NOT EXISTS (SELECT 1 FROM (SELECT"
                                + " * FROM TUMBLE(TABLE others, DESCRIPTOR(ts), INTERVAL '3'"
                                + " SECOND)) b WHERE a.s = b.s AND a.v > b.v AND a.window_start ="
                                + " b.window_start AND a.window_end = b.window_end)"),
                    ChangelogQueryCase.sql(
                            "TemporalJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a JOIN upserts"
                                    + " FOR SYSTEM_TIME AS OF a.ts b ON a.k = b.id"),
                    ChangelogQueryCase.sql(
                            "TemporalJoin",
                            "WITH rates AS (SELECT k, v, ts FROM (SELECT *, ROW_NUMBER() OVER"
                                + " (PARTITION BY k ORDER BY ts DESC) AS r FROM others WHERE k IS"
                                + " NOT NULL) WHERE r = 1) SELECT a.id, b.v FROM events a JOIN"
                                + " rates FOR SYSTEM_TIME AS OF a.ts b ON a.k = b.k"),
                    ChangelogQueryCase.sql(
                            "IntervalJoin",
                            "SELECT a.id, b.id, c.id FROM events a LEFT JOIN others b ON a.k = b.k"
                                + " AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND LEFT JOIN"
                                + " events c ON b.v = c.v AND c.ts BETWEEN b.ts AND b.ts + INTERVAL"
                                + " '2' SECOND"),
                    ChangelogQueryCase.sql(
                            "TemporalJoin",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM recent a LEFT JOIN"
                                + " upserts FOR SYSTEM_TIME AS OF a.ts b ON a.k = b.id AND a.v <"
                                + " b.v"));

    static final List<ChangelogQueryCase> IN_STREAMS =
            List.of(
                    ChangelogQueryCase.stream(
                            "IntervalJoin",
                            "SELECT a.id, a.k, a.v, b.id, b.k, b.v FROM events a LEFT JOIN others b"
                                + " ON a.k = b.k AND a.v < b.v AND b.ts BETWEEN a.ts - INTERVAL '1'"
                                + " SECOND AND a.ts + INTERVAL '2' SECOND",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .join(JoinTest.right(streams, "others"))
                                            .between(Duration.ofSeconds(-1), Duration.ofSeconds(2))
                                            .where(col("v").isLess(col("worth")))
                                            .left()),
                    ChangelogQueryCase.stream(
                            "WindowJoin",
                            "SELECT a.id, a.k, a.v, b.id, b.k, b.v, b.window_start, b.window_end"
                                + " FROM (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts),"
                                + " INTERVAL '3' SECOND)) a RIGHT JOIN (SELECT * FROM TUMBLE(TABLE"
                                + " others, DESCRIPTOR(ts), INTERVAL '3' SECOND)) b ON a.k = b.k"
                                + " AND a.window_start = b.window_start AND a.window_end ="
                                + " b.window_end",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .tumble(Duration.ofSeconds(3))
                                            .join(JoinTest.right(streams, "others"))
                                            .right()),
                    ChangelogQueryCase.stream(
                            "TemporalJoin",
                            "SELECT a.id, a.k, a.v, b.id, b.v FROM events a JOIN upserts FOR"
                                    + " SYSTEM_TIME AS OF a.ts b ON a.k = b.id",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .join(
                                                    streams.apply("upserts")
                                                            .select(
                                                                    col("id").as("key"),
                                                                    col("v").as("worth"))
                                                            .keyBy("key"))
                                            .asOf()
                                            .inner()));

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
