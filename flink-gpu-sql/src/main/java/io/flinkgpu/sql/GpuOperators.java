package io.flinkgpu.sql;

import java.util.Arrays;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * The nodes of Flink's execution plans that have a GPU form. The manual's table is made of these.
 */
@Internal
public enum GpuOperators {
    KAFKA_TABLE(
            1,
            "TableSourceScan",
            "table-source-scan",
            "A `kafka` or `upsert-kafka` table whose key and value are `json`, `csv`, `avro`,"
                + " `avro-confluent` or `raw`. Its watermark has no function that runs on the host,"
                + " and is not emitted `on-event`."),
    WATERMARKS(
            1,
            "WatermarkAssigner",
            "watermark-assigner",
            "The watermark of a table whose source makes none."),
    MINI_BATCH(
            1,
            "MiniBatchAssigner",
            "mini-batch-assigner",
            "Marks the batches of the stock operators behind it."),
    CALC(
            1,
            "Calc",
            "calc",
            "SELECT and WHERE, also over an updating input. It does not call CURRENT_WATERMARK."),
    UNION(1, "Union", "union", "UNION ALL."),
    UNNEST(
            1,
            "Correlate",
            "correlate",
            "UNNEST of an ARRAY or a MAP, in a CROSS JOIN or a LEFT JOIN ON TRUE. WITH ORDINALITY"
                    + " only of an ARRAY."),
    WINDOW_FUNCTION(
            1,
            "WindowTableFunction",
            "window-table-function",
            "TUMBLE, HOP, CUMULATE and SESSION without an aggregate."),
    WINDOW_AGGREGATE(
            1,
            "WindowAggregate",
            "window-aggregate",
            "COUNT, SUM, AVG, MIN, MAX, STDDEV and VAR, with DISTINCT and FILTER, over TUMBLE, HOP,"
                + " CUMULATE and SESSION in event or processing time. Over inserts, also aggregates"
                + " in Python. No key is nested."),
    TWO_PHASE_WINDOW_AGGREGATE(
            1,
            "GlobalWindowAggregate",
            "global-window-aggregate",
            "The same in two phases, with its LocalWindowAggregate."),
    GROUP_WINDOW_AGGREGATE(
            1,
            "GroupWindowAggregate",
            "group-window-aggregate",
            "The same in the older GROUP BY TUMBLE, HOP and SESSION syntax, without early or late"
                    + " firing."),
    GROUP_AGGREGATE(
            2,
            "GroupAggregate",
            "group-aggregate",
            "GROUP BY without a window, and SELECT DISTINCT: the same aggregates, FIRST_VALUE and"
                    + " LAST_VALUE. No key is nested."),
    TWO_PHASE_GROUP_AGGREGATE(
            2,
            "GlobalGroupAggregate",
            "global-group-aggregate",
            "The same in two phases, with its LocalGroupAggregate and, for a split DISTINCT, its"
                    + " IncrementalGroupAggregate."),
    EXPAND(2, "Expand", "expand", "GROUPING SETS, ROLLUP and CUBE, and a split DISTINCT."),
    JOIN(
            2,
            "Join",
            "join",
            "Regular inner, left, right, full, semi and anti joins, with any further condition. No"
                    + " key is nested."),
    INTERVAL_JOIN(
            2, "IntervalJoin", "interval-join", "Inner and outer, in event or processing time."),
    WINDOW_JOIN(2, "WindowJoin", "window-join", "Inner, outer, semi and anti."),
    TEMPORAL_JOIN(
            2,
            "TemporalJoin",
            "temporal-join",
            "FOR SYSTEM_TIME AS OF an event time, and a temporal table function of one."),
    LOOKUP_JOIN(
            2,
            "LookupJoin",
            "lookup-join",
            "Asks the connector once for each distinct key of a batch, synchronously or"
                    + " asynchronously. It has no shuffle hint, and is not materialized."),
    RANK(
            2,
            "Rank",
            "rank",
            "Top-N by ROW_NUMBER up to a constant, with or without the rank. No value of the order"
                    + " is nested."),
    SORT_LIMIT(2, "SortLimit", "sort-limit", "ORDER BY with LIMIT."),
    LIMIT(2, "Limit", "limit", "LIMIT alone."),
    DEDUPLICATE(
            2,
            "Deduplicate",
            "deduplicate",
            "The first or the last row of each key, by event or processing time."),
    WINDOW_RANK(2, "WindowRank", "window-rank", "Top-N within each window."),
    WINDOW_DEDUPLICATE(
            2,
            "WindowDeduplicate",
            "window-deduplicate",
            "The first or the last row of each key and window."),
    OVER(
            2,
            "OverAggregate",
            "over-aggregate",
            "OVER in event time, on ROWS and RANGE, bounded and unbounded: the aggregates of a"
                    + " GroupAggregate, and LAG with a constant offset and default."),
    NORMALIZE(
            2,
            "ChangelogNormalize",
            "changelog-normalize",
            "Makes a full changelog of a table's upserts."),
    DROP_UPDATE_BEFORE(
            2, "DropUpdateBefore", "drop-update-before", "Makes upserts of a full changelog."),
    TABLE_FUNCTION(
            2,
            "ProcessTableFunction",
            "process-table-function",
            "A table function of flink-gpu, called without `on_time`.");

    private final int since;
    private final String node;
    private final String typeName;
    private final String covers;

    GpuOperators(int since, String node, String typeName, String covers) {
        this.since = since;
        this.node = node;
        this.typeName = typeName;
        this.covers = covers;
    }

    /**
     * By the name and version of a node's type in compiled plans. Another version may mean
     * something else.
     */
    public static Optional<GpuOperators> of(String versionedType) {
        return Arrays.stream(values())
                .filter(each -> versionedType.equals("stream-exec-" + each.typeName + "_1"))
                .findAny();
    }

    /**
     * The first {@code gpu.sql.plan-version} that translates it. A new operator needs a version
     * that no release has had, since the jobs of earlier versions keep its state on stock Flink.
     */
    public int since() {
        return since;
    }

    /** Its name in EXPLAIN. */
    public String node() {
        return node;
    }

    public String covers() {
        return covers;
    }
}
