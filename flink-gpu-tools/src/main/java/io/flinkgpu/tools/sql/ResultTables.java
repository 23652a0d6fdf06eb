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

/** Prints a statement's results in the table of Flink's SQL client. */
final class ResultTables {
    private static final int STREAMING_WIDTH = 30;

    private ResultTables() {}

    /** A bounded result is printed as it ends up, and any other change by change as it comes. */
    static void print(TableResultInternal result, boolean bounded, PrintWriter out)
            throws Exception {
        ResolvedSchema schema = result.getResolvedSchema();
        RowDataToStringConverter text = result.getRowDataToStringConverter();
        try (CloseableIterator<RowData> changes = result.collectInternal()) {
            if (!bounded) {
                PrintStyle.tableauWithTypeInferredColumnWidths(
                                schema, text, STREAMING_WIDTH, false, true)
                        .print(whileRead(changes, out), out);
                return;
            }
            List<@Nullable RowData> rows = new ArrayList<>();
            Map<List<String>, Deque<Integer>> places = new HashMap<>();
            changes.forEachRemaining(
                    row -> {
                        Deque<Integer> same =
                                places.computeIfAbsent(
                                        List.of(text.convert(row)), key -> new ArrayDeque<>(1));
                        if (RowDataUtil.isAccumulateMsg(row)) {
                            same.push(rows.size());
                            rows.add(row);
                        } else if (!same.isEmpty()) {
                            rows.set(same.pop(), null);
                        }
                    });
            PrintStyle.tableauWithDataInferredColumnWidths(
                            schema, text, Integer.MAX_VALUE, false, false)
                    .print(rows.stream().filter(Objects::nonNull).iterator(), out);
        }
    }

    /** Ends when nobody reads the output any more, as behind {@code head}. */
    private static Iterator<RowData> whileRead(Iterator<RowData> rows, PrintWriter out) {
        return StreamSupport.stream(
                        Spliterators.spliteratorUnknownSize(rows, Spliterator.ORDERED), false)
                .takeWhile(row -> !out.checkError())
                .iterator();
    }
}
