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
            "TableSourceScan",
            "table-source-scan",
            "A `kafka` table with the `json` format and no `key.format`. Its watermark has no"
                    + " function that runs on the host, and is not emitted `on-event`."),
    WATERMARKS(
            "WatermarkAssigner",
            "watermark-assigner",
            "The watermark of a table whose source makes none."),
    MINI_BATCH(
            "MiniBatchAssigner",
            "mini-batch-assigner",
            "Marks the batches of the stock operators behind it."),
    CALC(
            "Calc",
            "calc",
            "SELECT and WHERE, also over an updating input. It does not call CURRENT_WATERMARK."),
    UNION("Union", "union", "UNION ALL."),
    UNNEST(
            "Correlate",
            "correlate",
            "UNNEST of an ARRAY or a MAP, in a CROSS JOIN or a LEFT JOIN ON TRUE. WITH ORDINALITY"
                    + " only of an ARRAY."),
    WINDOW_FUNCTION(
            "WindowTableFunction",
            "window-table-function",
            "TUMBLE, HOP and CUMULATE without an aggregate."),
    WINDOW_AGGREGATE(
            "WindowAggregate",
            "window-aggregate",
            "COUNT, SUM, AVG, MIN and MAX, with DISTINCT and FILTER, over TUMBLE, HOP and CUMULATE"
                    + " in event or processing time. The input has only inserts, and no key is"
                    + " nested."),
    TWO_PHASE_WINDOW_AGGREGATE(
            "GlobalWindowAggregate",
            "global-window-aggregate",
            "The same in two phases, with its LocalWindowAggregate."),
    GROUP_WINDOW_AGGREGATE(
            "GroupWindowAggregate",
            "group-window-aggregate",
            "The same in the older GROUP BY TUMBLE and HOP syntax, without early or late firing.");

    private final String node;
    private final String typeName;
    private final String covers;

    GpuOperators(String node, String typeName, String covers) {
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

    /** Its name in EXPLAIN. */
    public String node() {
        return node;
    }

    public String covers() {
        return covers;
    }
}
