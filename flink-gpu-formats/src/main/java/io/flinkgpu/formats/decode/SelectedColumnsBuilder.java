package io.flinkgpu.formats.decode;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Builds a host table from Flink's rows, with only the columns and nested fields that the job
 * reads.
 */
final class SelectedColumnsBuilder {
    private final RowType selected;
    private final List<List<RowData.FieldGetter>> getters = new ArrayList<>();
    private List<ColumnBuilder> columns;
    private int rows;
    private long bytes;

    SelectedColumnsBuilder(RowType schema, List<List<Integer>> paths) {
        selected = Schemas.select(schema, paths);
        for (List<Integer> path : paths) {
            List<RowData.FieldGetter> steps = new ArrayList<>();
            LogicalType type = schema;
            for (int field : path) {
                type = type.getChildren().get(field);
                steps.add(RowData.createFieldGetter(type.copy(true), field));
            }
            getters.add(steps);
        }
        columns = newBuilders();
    }

    private List<ColumnBuilder> newBuilders() {
        return selected.getChildren().stream().map(ColumnBuilder::new).toList();
    }

    void append(RowData row) {
        bytes = 0;
        for (int column = 0; column < columns.size(); column++) {
            columns.get(column).append(valueAt(row, getters.get(column)));
            bytes += columns.get(column).sizeInBytes();
        }
        rows++;
    }

    private static @Nullable Object valueAt(RowData row, List<RowData.FieldGetter> steps) {
        Object value = row;
        for (int step = 0; step < steps.size() && value != null; step++) {
            value = steps.get(step).getFieldOrNull((RowData) value);
        }
        return value;
    }

    int rows() {
        return rows;
    }

    long sizeInBytes() {
        return bytes;
    }

    /** Returns the rows so far, and begins another table. */
    HostTable take() {
        HostTable table =
                new HostTable(selected, rows, columns.stream().map(ColumnBuilder::build).toList());
        columns = newBuilders();
        rows = 0;
        bytes = 0;
        return table;
    }
}
