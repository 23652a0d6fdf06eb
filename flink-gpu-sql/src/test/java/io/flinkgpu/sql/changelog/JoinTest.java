package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.KeyedGpuStream;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Regular joins, and lookups. */
class JoinTest {
    static final List<ChangelogQueryCase> OF_CHANGELOGS =
            List.of(
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM changes a JOIN edits b"
                                    + " ON a.k = b.k AND a.v < b.v"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM changes a LEFT JOIN"
                                    + " edits b ON a.k = b.k AND a.v > b.v + 10"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM changes a RIGHT JOIN"
                                    + " edits b ON a.k = b.k AND a.s = b.s"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM changes a FULL JOIN"
                                + " edits b ON a.k = b.k AND a.s IS NOT DISTINCT FROM b.s AND a.v"
                                + " <> b.v"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT id, s FROM changes WHERE v IN (SELECT v FROM edits WHERE d >"
                                    + " -50)"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT id, s FROM changes a WHERE NOT EXISTS (SELECT 1 FROM edits b"
                                    + " WHERE a.k = b.k AND a.v < b.v)"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT id, v FROM changes WHERE v NOT IN (SELECT v FROM edits WHERE v"
                                    + " IS NOT NULL AND d > 60)"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, b.n FROM (SELECT * FROM changes WHERE k = 1) a, (SELECT"
                                    + " COUNT(*) AS n FROM edits) b"));

    static final List<ChangelogQueryCase> OF_INSERTS_AND_UPSERTS =
            List.of(
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a JOIN others b"
                                    + " ON a.k = b.k AND a.d = b.d + a.d - b.d AND a.s = b.s"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a FULL JOIN"
                                    + " others b ON a.k = b.k AND a.v = b.v"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT id FROM events a WHERE EXISTS (SELECT 1 FROM others b WHERE a.k"
                                    + " = b.k AND a.d > b.d + 100)"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.k, a.s, a.tags, b.id, b.v FROM events a LEFT JOIN"
                                    + " upserts b ON a.k = b.id AND a.v < b.v"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.v, b.n FROM upserts a JOIN (SELECT k, COUNT(*) AS n"
                                    + " FROM changes GROUP BY k) b ON a.id = b.k",
                            "id"),
                    ChangelogQueryCase.sql(
                            "Join",
                            "SELECT a.id, a.v, b.n FROM upserts a LEFT JOIN (SELECT k, MAX(v) AS n"
                                    + " FROM changes GROUP BY k) b ON a.id = b.k",
                            "id"),
                    ChangelogQueryCase.sql(
                            "LookupJoin",
                            "SELECT a.id, c.label FROM (SELECT *, PROCTIME() AS p FROM changes) a"
                                    + " JOIN catalogue FOR SYSTEM_TIME AS OF a.p c ON a.k = c.item"
                                    + " WHERE c.weight > 3"),
                    ChangelogQueryCase.sql(
                            "LookupJoin",
                            "SELECT a.id, UPPER(c.label) FROM (SELECT *, PROCTIME() AS p FROM"
                                + " events) a LEFT JOIN remote FOR SYSTEM_TIME AS OF a.p c ON a.k ="
                                + " c.item AND a.d > 0 AND a.v < c.weight"));

    static final List<ChangelogQueryCase> IN_STREAMS =
            List.of(
                    ChangelogQueryCase.stream(
                            "Join",
                            "SELECT a.id, a.k, a.v, b.id, b.k, b.v FROM changes a FULL JOIN edits b"
                                    + " ON a.k = b.k AND a.v = b.v + 1",
                            streams ->
                                    left(streams, "changes")
                                            .join(right(streams, "edits"))
                                            .where(col("v").isEqual(col("worth").plus(1)))
                                            .full()),
                    ChangelogQueryCase.stream(
                            "Join",
                            "SELECT id, k, v FROM events a WHERE NOT EXISTS (SELECT 1 FROM edits b"
                                    + " WHERE a.k = b.k)",
                            streams ->
                                    left(streams, "events").join(right(streams, "edits")).anti()),
                    ChangelogQueryCase.stream(
                            "LookupJoin",
                            "SELECT a.id, a.k, c.* FROM (SELECT *, PROCTIME() AS p FROM changes) a"
                                    + " LEFT JOIN catalogue FOR SYSTEM_TIME AS OF a.p c ON a.k ="
                                    + " c.item",
                            streams ->
                                    streams.apply("changes")
                                            .select("id", "k")
                                            .leftLookupJoin(
                                                    new Catalogue.Items(),
                                                    Catalogue.COLUMNS,
                                                    col("k"))));

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void ofChangelogs(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(OF_CHANGELOGS, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void ofInsertsAndUpserts(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(OF_INSERTS_AND_UPSERTS, folder);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void inStreams(FailoverScenario trial, @TempDir Path folder) throws Exception {
        trial.run(IN_STREAMS, folder);
    }

    static KeyedGpuStream left(Function<String, GpuStream> streams, String name) {
        return streams.apply(name).select("id", "k", "v").keyBy("k");
    }

    static KeyedGpuStream right(Function<String, GpuStream> streams, String name) {
        return streams.apply(name)
                .select(col("id").as("other"), col("k").as("key"), col("v").as("worth"))
                .keyBy("key");
    }
}
