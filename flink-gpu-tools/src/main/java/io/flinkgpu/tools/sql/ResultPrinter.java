package io.flinkgpu.tools.sql;

import java.io.PrintWriter;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.StreamSupport;
import org.apache.flink.table.api.internal.TableResultInternal;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.util.RowDataUtil;
import org.apache.flink.table.utils.print.PrintStyle;
import org.apache.flink.table.utils.print.RowDataToStringConverter;
import org.apache.flink.util.CloseableIterator;
import org.jspecify.annotations.Nullable;

/** Prints a statement's results in the tableau style of Flink's SQL client. */
final class ResultPrinter {
    private static final int STREAMING_WIDTH = 30;

    private ResultPrinter() {}

    /**
     * Prints a bounded result as its final table, and an unbounded one as a changelog while the
     * changes arrive.
     */
    static void print(TableResultInternal result, boolean bounded, PrintWriter out)
            throws Exception {
        ResolvedSchema schema = result.getResolvedSchema();
        RowDataToStringConverter text = result.getRowDataToStringConverter();
        try (CloseableIterator<RowData> changes = result.collectInternal()) {
            if (!bounded) {
                PrintStyle.tableauWithTypeInferredColumnWidths(
                                schema, text, STREAMING_WIDTH, false, true)
                        .print(untilOutputClosed(changes, out), out);
                return;
            }
            List<@Nullable RowData> rows = new ArrayList<>();
            Map<List<String>, Deque<Integer>> positionsByRow = new HashMap<>();
            changes.forEachRemaining(
                    row -> {
                        Deque<Integer> positions =
                                positionsByRow.computeIfAbsent(
                                        List.of(text.convert(row)), key -> new ArrayDeque<>(1));
                        if (RowDataUtil.isAccumulateMsg(row)) {
                            positions.push(rows.size());
                            rows.add(row);
                        } else if (!positions.isEmpty()) {
                            rows.set(positions.pop(), null);
                        }
                    });
            PrintStyle.tableauWithDataInferredColumnWidths(
                            schema, text, Integer.MAX_VALUE, false, false)
                    .print(rows.stream().filter(Objects::nonNull).iterator(), out);
        }
    }

    /**
     * Returns the rows until writing to the output fails, as it does when a pipe into {@code head}
     * is closed.
     */
    private static Iterator<RowData> untilOutputClosed(Iterator<RowData> rows, PrintWriter out) {
        return StreamSupport.stream(
                        Spliterators.spliteratorUnknownSize(rows, Spliterator.ORDERED), false)
                .takeWhile(row -> !out.checkError())
                .iterator();
    }
}
