package io.flinkgpu.operators.function;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Converts between tables and the {@link Row}s of a user's function. */
@Internal
public final class JavaRows {
    private JavaRows() {}

    public static List<Row> read(RowType schema, HostTable table) {
        DataStructureConverter<Object, Object> converter = converter(schema);
        List<Row> rows = new ArrayList<>(table.rowCount());
        for (int row = 0; row < table.rowCount(); row++) {
            rows.add((Row) converter.toExternal(table.row(row)));
        }
        return rows;
    }

    /**
     * Converts rows to a table on the heap. A row's fields are taken by name if it has names, and
     * otherwise by position.
     *
     * @throws IllegalArgumentException if a row is not an insert or does not fit the schema
     */
    public static HostTable write(RowType schema, List<Row> rows) {
        for (Row row : rows) {
            Set<String> names = row.getFieldNames(true);
            checkArgument(row.getKind() == RowKind.INSERT, "The row %s is not an insertion.", row);
            checkArgument(
                    names == null
                            ? row.getArity() == schema.getFieldCount()
                            : names.containsAll(schema.getFieldNames()),
                    "The row %s does not have the fields %s.",
                    row,
                    schema.getFieldNames());
        }
        return HostTable.of(
                rows.size(),
                IntStream.range(0, schema.getFieldCount())
                        .mapToObj(index -> column(schema.getFields().get(index), index, rows))
                        .toList());
    }

    private static HostColumn column(RowType.RowField field, int index, List<Row> rows) {
        DataStructureConverter<Object, Object> converter = converter(field.getType());
        ColumnBuilder builder = new ColumnBuilder(field.getType());
        for (Row row : rows) {
            Object value =
                    row.getFieldNames(true) == null
                            ? row.getField(index)
                            : row.getField(field.getName());
            try {
                Object internal = converter.toInternalOrNull(value);
                checkArgument(internal != null || value == null, "It has too many digits.");
                builder.append(internal);
            } catch (RuntimeException e) {
                throw new IllegalArgumentException(
                        String.format(
                                "The row %s does not fit the column `%s` %s: %s",
                                row, field.getName(), field.getType(), e.getMessage()),
                        e);
            }
        }
        return builder.build();
    }

    private static DataStructureConverter<Object, Object> converter(LogicalType type) {
        DataStructureConverter<Object, Object> converter =
                DataStructureConverters.getConverter(DataTypes.of(type));
        converter.open(JavaRows.class.getClassLoader());
        return converter;
    }
}
