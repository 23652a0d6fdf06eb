package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Order.ascending;
import static io.flinkgpu.operators.api.Order.descending;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Top-N and deduplication. Where ties are left, the earlier row wins on both sides. */
class RankTest {
    static final List<ChangelogQueryCase> TOP_N =
            List.of(
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, k, tags, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                    + " k ORDER BY v DESC) AS r FROM events) WHERE r <= 3"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER"
                                    + " BY s ASC NULLS LAST, d DESC NULLS FIRST) AS r FROM events)"
                                    + " WHERE r <= 2"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY s ORDER"
                                    + " BY d) AS r FROM events) WHERE r BETWEEN 2 AND 4"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, k, tags, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                    + " k ORDER BY v DESC, id, d) AS r FROM changes) WHERE r <= 3"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, s FROM (SELECT *, ROW_NUMBER() OVER ( ORDER BY d, id, v) AS"
                                    + " r FROM changes) WHERE r <= 2"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT k, s, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY s ORDER"
                                + " BY n DESC, k) AS r FROM (SELECT k, s, COUNT(*) AS n FROM events"
                                + " GROUP BY k, s)) WHERE r <= 2"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT g, r, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY g"
                                + " ORDER BY v, id, d) AS r FROM (SELECT *, MOD(id, 3) AS g FROM"
                                + " changes)) WHERE r <= 2",
                            "g",
                            "r"),
                    ChangelogQueryCase.sql(
                            "Rank", "SELECT id, v FROM changes ORDER BY v DESC, id LIMIT 4"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER"
                                    + " BY p DESC, v) AS r FROM (SELECT *, PROCTIME() AS p FROM"
                                    + " events)) WHERE r <= 2"),
                    ChangelogQueryCase.sql("Rank", "SELECT id, v FROM events LIMIT 5"));

    static final List<ChangelogQueryCase> DEDUPLICATION =
            List.of(
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, k, tags FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                + " ORDER BY p) AS r FROM (SELECT *, PROCTIME() AS p FROM events))"
                                + " WHERE r = 1"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, k, s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, s"
                                    + " ORDER BY p DESC) AS r FROM (SELECT *, PROCTIME() AS p FROM"
                                    + " events)) WHERE r = 1"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT id, k, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                    + " ORDER BY ts) AS r FROM events) WHERE r = 1"),
                    ChangelogQueryCase.sql(
                            "Rank",
                            "SELECT g, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY g ORDER"
                                + " BY ts DESC) AS r FROM (SELECT *, MOD(id, 9) AS g FROM events))"
                                + " WHERE r = 1",
                            "g"),
                    ChangelogQueryCase.sql("Rank", "SELECT id, s, tags FROM upserts WHERE v > 5"),
                    ChangelogQueryCase.sql(
                            "WindowRank",
                            "SELECT id, window_end, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION"
                                + " BY window_start, window_end, k ORDER BY v DESC) AS r FROM"
                                + " (SELECT * FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '2'"
                                + " SECOND, INTERVAL '4' SECOND))) WHERE r <= 2"),
                    ChangelogQueryCase.sql(
                            "WindowRank",
                            "SELECT id, window_end FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                + " window_start, window_end ORDER BY d, id) AS r FROM (SELECT *"
                                + " FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '3'"
                                + " SECOND))) WHERE r BETWEEN 2 AND 3"),
                    ChangelogQueryCase.sql(
                            "WindowRank",
                            "SELECT id, k, window_end FROM (SELECT *, ROW_NUMBER() OVER (PARTITION"
                                + " BY window_start, window_end, k ORDER BY ts DESC) AS r FROM"
                                + " (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL"
                                + " '3' SECOND))) WHERE r = 1"),
                    ChangelogQueryCase.sql(
                            "WindowRank",
                            "SELECT id, k, window_end FROM (SELECT *, ROW_NUMBER() OVER (PARTITION"
                                + " BY window_start, window_end, s ORDER BY ts) AS r FROM (SELECT *"
                                + " FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '3'"
                                + " SECOND))) WHERE r = 1"));

    static final List<ChangelogQueryCase> IN_STREAMS =
            List.of(
                    ChangelogQueryCase.stream(
                            "Rank",
                            "SELECT id, k, v, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                    + " ORDER BY v DESC) AS r FROM events) WHERE r <= 3",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .topWithRank(3, "r", descending(col("v")))),
                    ChangelogQueryCase.stream(
                            "Rank",
                            "SELECT id, k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                    + " ORDER BY v NULLS LAST, id) AS r FROM changes) WHERE r <= 2",
                            streams ->
                                    JoinTest.left(streams, "changes")
                                            .top(
                                                    2,
                                                    ascending(col("v")).nullsLast(),
                                                    ascending(col("id")))),
                    ChangelogQueryCase.stream(
                            "Rank",
                            "SELECT id, k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                + " ORDER BY p) AS r FROM (SELECT *, PROCTIME() AS p FROM events))"
                                + " WHERE r = 1",
                            streams -> JoinTest.left(streams, "events").keepFirst()),
                    ChangelogQueryCase.stream(
                            "Rank",
                            "SELECT id, k, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k"
                                    + " ORDER BY p DESC) AS r FROM (SELECT *, PROCTIME() AS p FROM"
                                    + " events)) WHERE r = 1",
                            streams -> JoinTest.left(streams, "events").keepLast()),
                    ChangelogQueryCase.stream(
                            "WindowRank",
                            "SELECT id, k, v, window_start, window_end, r FROM (SELECT *,"
                                    + " ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k"
                                    + " ORDER BY v) AS r FROM (SELECT * FROM HOP(TABLE events,"
                                    + " DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '4' SECOND)))"
                                    + " WHERE r <= 2",
                            streams ->
                                    JoinTest.left(streams, "events")
                                            .hop(Duration.ofSeconds(4), Duration.ofSeconds(2))
                                            .topWithRank(2, "r", ascending(col("v")))),
                    new ChangelogQueryCase(
                            "Rank",
                            "SELECT k, COUNT(*) FROM changes GROUP BY k HAVING MOD(COUNT(*), 2) ="
                                    + " 1",
                            List.of("k"),
                            streams ->
                                    streams.apply("changes")
                                            .keyBy("k")
                                            .aggregate(count())
                                            .filter(col("count").mod(2).isEqual(1))
                                            .keyBy("k")
                                            .toUpsertStream()));

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void topN(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(TOP_N, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void deduplication(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(DEDUPLICATION, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void inStreams(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(IN_STREAMS, folder);
    }
}
