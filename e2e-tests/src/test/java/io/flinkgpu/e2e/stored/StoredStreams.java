package io.flinkgpu.e2e.stored;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.operators.api.Aggregates.avg;
import static io.flinkgpu.operators.api.Aggregates.callAggregate;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.countDistinct;
import static io.flinkgpu.operators.api.Aggregates.firstValue;
import static io.flinkgpu.operators.api.Aggregates.lag;
import static io.flinkgpu.operators.api.Aggregates.lastValue;
import static io.flinkgpu.operators.api.Aggregates.max;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static io.flinkgpu.operators.api.Order.ascending;
import static io.flinkgpu.operators.api.Order.descending;
import static java.time.Duration.ofSeconds;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.operators.api.Aggregate;
import io.flinkgpu.operators.api.Frame;
import io.flinkgpu.operators.api.GpuBatch;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.TableStateDescriptor;
import io.flinkgpu.sql.changelog.ChangelogQueryCase;
import io.flinkgpu.sql.changelog.Total;
import io.flinkgpu.udf.SubstraitPlan;
import java.util.List;
import java.util.function.Function;

/**
 * The cases of the {@link StoredJob} for each stateful event-time step of {@link GpuStream}. Stored
 * savepoints depend on the list, and on its order.
 */
final class StoredStreams {
    private static final Expression V = col("v");
    private static final Aggregate TOTAL = callAggregate(new Total(), col("id"));
    private static final String COUNTS = "k INT, n BIGINT";

    private static final String TUMBLE = "TUMBLE(TABLE %s, DESCRIPTOR(ts), INTERVAL '4' SECOND)";
    private static final String HOP =
            "HOP(TABLE %s, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '4' SECOND)";
    private static final String CUMULATE =
            "CUMULATE(TABLE %s, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)";
    private static final String SESSION =
            "SESSION(TABLE %s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' SECOND)";

    /** The Substrait plan of {@code SELECT k, SUM(v) FROM events GROUP BY k}. */
    private static final String SUBSTRAIT =
            """
            {"extensions": [{"extensionFunction": {"functionAnchor": 1, "name": "sum:i64"}}],
             "relations": [{"root": {"names": ["k", "total"], "input": {"aggregate": {
               "input": {"read": {"namedTable": {"names": ["events"]}, "baseSchema": {
                 "names": ["k", "v"], "struct": {"types": [{"i32": {}}, {"i64": {}}]}}}},
               "groupings": [{"expressionReferences": [0]}],
               "groupingExpressions": [{"selection": {"directReference": {"structField": {}}}}],
               "measures": [{"measure": {"functionReference": 1, "arguments": [{"value": {"selection": {
                 "directReference": {"structField": {"field": 1}}}}}]}}]}}}}]}
            """;

    static final List<ChangelogQueryCase> CASES =
            List.of(
                    ChangelogQueryCase.stream(
                            "Window",
                            inWindows("SUM(v), MIN(v)", TUMBLE, "recent"),
                            streams ->
                                    left(streams, "recent")
                                            .tumble(ofSeconds(4))
                                            .aggregate(sum(V), min(V))),
                    ChangelogQueryCase.stream(
                            "Window",
                            inWindows("COUNT(DISTINCT v), AVG(v)", HOP, "events"),
                            streams ->
                                    left(streams, "events")
                                            .hop(ofSeconds(4), ofSeconds(2))
                                            .aggregate(countDistinct(V), avg(V))),
                    ChangelogQueryCase.stream(
                            "Window",
                            inWindows("COUNT(*), MAX(v)", CUMULATE, "events"),
                            streams ->
                                    left(streams, "events")
                                            .cumulate(ofSeconds(10), ofSeconds(2))
                                            .aggregate(count(), max(V))),
                    ChangelogQueryCase.stream(
                            "Window",
                            "SELECT k, SUM(v), window_start, window_end FROM "
                                    + TUMBLE.formatted("events")
                                    + " GROUP BY k, window_start, window_end",
                            streams ->
                                    streams.apply("events")
                                            .apply(
                                                    SubstraitPlan.parse(SUBSTRAIT)
                                                            .withWindow(
                                                                    keyed ->
                                                                            keyed.tumble(
                                                                                    ofSeconds(
                                                                                            4))))),
                    ChangelogQueryCase.stream(
                            "Session",
                            inWindows("COUNT(DISTINCT v), SUM(v)", SESSION, "events"),
                            streams ->
                                    left(streams, "events")
                                            .session(ofSeconds(1))
                                            .aggregate(countDistinct(V), sum(V))),
                    ChangelogQueryCase.stream(
                            "Session",
                            "SELECT id, COUNT(*), MAX(v) FROM recent GROUP BY id, SESSION(ts,"
                                    + " INTERVAL '1' SECOND)",
                            streams ->
                                    streams.apply("recent")
                                            .keyBy("id")
                                            .session(ofSeconds(1))
                                            .aggregate(count(), max(V))
                                            .select("id", "count", "max_v")),
                    ChangelogQueryCase.stream(
                            "FunctionWindow",
                            inWindows("total(id), MAX(v)", TUMBLE, "events"),
                            streams ->
                                    left(streams, "events")
                                            .tumble(ofSeconds(4))
                                            .aggregate(TOTAL, max(V))),
                    ChangelogQueryCase.stream(
                            "FunctionWindow",
                            inWindows("total(id)", HOP, "events"),
                            streams ->
                                    left(streams, "events")
                                            .hop(ofSeconds(4), ofSeconds(2))
                                            .aggregate(TOTAL)),
                    ChangelogQueryCase.stream(
                            "FunctionSession",
                            inWindows("total(id)", SESSION, "events"),
                            streams ->
                                    left(streams, "events").session(ofSeconds(1)).aggregate(TOTAL)),
                    ChangelogQueryCase.stream(
                            "GroupAggregate",
                            "SELECT k, FIRST_VALUE(v), COUNT(DISTINCT v) FROM events GROUP BY k",
                            streams ->
                                    left(streams, "events")
                                            .aggregate(firstValue(V), countDistinct(V))),
                    ChangelogQueryCase.stream(
                            "GroupAggregate",
                            "SELECT k, MIN(v), LAST_VALUE(v), SUM(DISTINCT v) FROM changes GROUP BY"
                                    + " k",
                            streams ->
                                    left(streams, "changes")
                                            .aggregate(min(V), lastValue(V), sum(V).distinct())),
                    ChangelogQueryCase.stream(
                            "GroupAggregate",
                            "SELECT k, GROUPING(k), COUNT(*) FROM events GROUP BY ROLLUP (k)",
                            streams ->
                                    left(streams, "events")
                                            .aggregateSets(
                                                    List.of(List.of("k"), List.of()), count())),
                    ChangelogQueryCase.stream(
                            "GroupAggregate",
                            "SELECT DISTINCT k FROM events",
                            streams -> streams.apply("events").select("k").distinct()),
                    ChangelogQueryCase.stream(
                            "Join",
                            "SELECT a.id, a.k, a.v, b.id, b.k, b.v FROM changes a FULL JOIN others"
                                    + " b ON a.k = b.k AND a.v < b.v",
                            streams ->
                                    left(streams, "changes")
                                            .join(right(streams, "others"))
                                            .where(V.isLess(col("worth")))
                                            .full()),
                    ChangelogQueryCase.stream(
                            "Join",
                            "SELECT id, k, v FROM events a WHERE NOT EXISTS (SELECT 1 FROM edits b"
                                    + " WHERE a.k = b.k)",
                            streams ->
                                    left(streams, "events").join(right(streams, "edits")).anti()),
                    ChangelogQueryCase.stream(
                            "IntervalJoin",
                            "SELECT a.id, a.k, a.v, b.id, b.k, b.v FROM events a LEFT JOIN others b"
                                + " ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '1' SECOND AND"
                                + " a.ts + INTERVAL '2' SECOND",
                            streams ->
                                    left(streams, "events")
                                            .join(right(streams, "others"))
                                            .between(ofSeconds(-1), ofSeconds(2))
                                            .left()),
                    ChangelogQueryCase.stream(
                            "WindowJoin",
                            "SELECT a.id, b.id FROM (SELECT * FROM "
                                    + TUMBLE.formatted("events")
                                    + ") a JOIN (SELECT * FROM "
                                    + TUMBLE.formatted("others")
                                    + ") b ON a.k = b.k AND a.window_start = b.window_start AND"
                                    + " a.window_end = b.window_end",
                            streams ->
                                    left(streams, "events")
                                            .tumble(ofSeconds(4))
                                            .join(right(streams, "others"))
                                            .inner()
                                            .select("id", "other")),
                    ChangelogQueryCase.stream(
                            "TemporalJoin",
                            "SELECT a.id, b.v FROM events a JOIN upserts FOR SYSTEM_TIME AS OF a.ts"
                                    + " b ON a.k = b.id",
                            streams ->
                                    left(streams, "events")
                                            .join(
                                                    streams.apply("upserts")
                                                            .select(
                                                                    col("id").as("key"),
                                                                    V.as("worth"))
                                                            .keyBy("key"))
                                            .asOf()
                                            .inner()
                                            .select("id", "worth")),
                    ChangelogQueryCase.stream(
                            "Rank",
                            ranked("id, k, v, r", "v DESC", "events", 3),
                            streams -> left(streams, "events").topWithRank(3, "r", descending(V))),
                    ChangelogQueryCase.stream(
                            "Rank",
                            StoredQueries.FROM_THE_REST,
                            streams ->
                                    streams.apply("events")
                                            .keyBy(col("id").mod(70).as("g"))
                                            .aggregate(max(col("id")).as("n"))
                                            .keyBy(new Expression[0])
                                            .top(2, ascending(col("n")))),
                    ChangelogQueryCase.stream(
                            "Rank",
                            ranked("id, k, v", "id", "events", 1),
                            streams -> left(streams, "events").keepFirst()),
                    ChangelogQueryCase.stream(
                            "Rank",
                            ranked("id, k, v", "id DESC", "events", 1),
                            streams -> left(streams, "events").keepLast()),
                    new ChangelogQueryCase(
                            "Rank",
                            "SELECT k, COUNT(*) FROM changes GROUP BY k HAVING MOD(COUNT(*), 2) ="
                                    + " 1",
                            List.of("k"),
                            streams ->
                                    left(streams, "changes")
                                            .aggregate(count())
                                            .filter(col("count").mod(2).isEqual(1))
                                            .keyBy("k")
                                            .toUpsertStream()),
                    ChangelogQueryCase.stream(
                            "WindowRank",
                            "SELECT id, window_end FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                    + " window_start, window_end, k ORDER BY v) AS r FROM (SELECT *"
                                    + " FROM "
                                    + HOP.formatted("events")
                                    + ")) WHERE r <= 2",
                            streams ->
                                    left(streams, "events")
                                            .hop(ofSeconds(4), ofSeconds(2))
                                            .top(2, ascending(V))
                                            .select("id", "window_end")),
                    ChangelogQueryCase.stream(
                            "Over",
                            over("COUNT(DISTINCT v) OVER w, LAG(v, 2) OVER w", ""),
                            streams ->
                                    left(streams, "events")
                                            .over(
                                                    Frame.unboundedRange(),
                                                    countDistinct(V),
                                                    lag(V, 2))),
                    ChangelogQueryCase.stream(
                            "Over",
                            over("SUM(DISTINCT v) OVER w", "ROWS UNBOUNDED PRECEDING"),
                            streams ->
                                    left(streams, "events")
                                            .withTimeToLive(StoredJob.CENTURY)
                                            .over(Frame.unboundedRows(), sum(V).distinct())),
                    ChangelogQueryCase.stream(
                            "Over",
                            over("MIN(v) OVER w", "ROWS 2 PRECEDING"),
                            streams -> left(streams, "events").over(Frame.rows(2), min(V))),
                    ChangelogQueryCase.stream(
                            "Over",
                            over(
                                    "SUM(v) OVER w, COUNT(DISTINCT v) OVER w",
                                    "RANGE INTERVAL '2' SECOND PRECEDING"),
                            streams ->
                                    left(streams, "events")
                                            .over(
                                                    Frame.range(ofSeconds(2)),
                                                    sum(V),
                                                    countDistinct(V))),
                    counting(
                            TableStateDescriptor.of("living", COUNTS)
                                    .withTimeToLive(StoredJob.CENTURY)),
                    counting(
                            TableStateDescriptor.of("retained", COUNTS)
                                    .withEventTimeRetention(StoredJob.CENTURY)));

    private StoredStreams() {}

    private static KeyedGpuStream left(Function<String, GpuStream> streams, String name) {
        return streams.apply(name).select("id", "k", "v").keyBy("k");
    }

    private static KeyedGpuStream right(Function<String, GpuStream> streams, String name) {
        return streams.apply(name)
                .select(col("id").as("other"), col("k").as("key"), V.as("worth"))
                .keyBy("key");
    }

    private static String inWindows(String calls, String windows, String input) {
        return "SELECT k, window_start, window_end, %s FROM %s GROUP BY k, window_start, window_end"
                .formatted(calls, windows.formatted(input));
    }

    private static String ranked(String columns, String order, String input, int last) {
        return "SELECT %s FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY %s) AS r FROM %s) WHERE r <= %d"
                .formatted(columns, order, input, last);
    }

    private static String over(String calls, String frame) {
        return "SELECT id, k, v, %s FROM events WINDOW w AS (PARTITION BY k ORDER BY ts %s)"
                .formatted(calls, frame);
    }

    /**
     * Returns a case that counts rows by key in a process function. That emits a running count for
     * each batch, so the maximum is the final count.
     */
    private static ChangelogQueryCase counting(TableStateDescriptor counts) {
        return ChangelogQueryCase.stream(
                "Process",
                "SELECT k, COUNT(*) FROM events GROUP BY k",
                streams ->
                        left(streams, "events")
                                .process(
                                        counts,
                                        COUNTS,
                                        (batch, state) -> {
                                            GpuBatch latest =
                                                    batch.select(col("k"), lit(1L).as("n"))
                                                            .union(state.get())
                                                            .aggregate(sum(col("n")).as("n"));
                                            state.update(latest);
                                            return latest;
                                        })
                                .keyBy("k")
                                .aggregate(max(col("n"))));
    }
}
