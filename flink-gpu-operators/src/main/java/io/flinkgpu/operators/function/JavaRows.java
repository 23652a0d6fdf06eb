package io.flinkgpu.operators.function;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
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

    public static HostTable write(RowType schema, List<Row> rows) {
        DataStructureConverter<Object, Object> converter = converter(schema);
        ColumnBuilder builder = new ColumnBuilder(schema);
        for (Row row : rows) {
            try {
                checkArgument(row.getKind() == RowKind.INSERT, "It is not an insertion.");
                checkArgument(
                        row.getFieldNames(false) != null
                                || row.getArity() == schema.getFieldCount(),
                        "It has %s fields.",
                        row.getArity());
                builder.append(converter.toInternal(row));
            } catch (RuntimeException e) {
                throw new IllegalArgumentException(
                        String.format(
                                "The row %s does not fit %s: %s", row, schema, e.getMessage()),
                        e);
            }
        }
        return HostTable.ofFields(builder.build());
    }

    private static DataStructureConverter<Object, Object> converter(RowType schema) {
        DataStructureConverter<Object, Object> converter =
                DataStructureConverters.getConverter(DataTypes.of(schema));
        converter.open(JavaRows.class.getClassLoader());
        return converter;
    }
}
