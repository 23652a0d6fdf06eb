package io.flinkgpu.udf.table;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.jspecify.annotations.Nullable;

/**
 * Extracts a table function's arguments from the rows of its SQL input table.
 *
 * @param getters read each input column from a row, as one of Flink's internal data structures
 * @param columns the types of those columns in the input table
 * @param arguments the function's arguments, as expressions over those columns
 */
record TableArgument(
        List<Function<Row, @Nullable Object>> getters, RowType columns, List<Expr> arguments) {
    /**
     * Finds the function's inputs among the table's columns, by name.
     *
     * @throws org.apache.flink.table.api.ValidationException if an input is missing or of another
     *     type
     */
    static TableArgument of(Signature signature, DataType table) {
        List<Function<Row, @Nullable Object>> getters = new ArrayList<>();
        List<LogicalType> types = new ArrayList<>();
        for (int position : signature.inputIndexes(DataType.getFieldNames(table))) {
            DataType type = DataType.getFieldDataTypes(table).get(position);
            DataStructureConverter<Object, Object> converter =
                    DataStructureConverters.getConverter(type);
            converter.open(Thread.currentThread().getContextClassLoader());
            getters.add(row -> converter.toInternalOrNull(row.getField(position)));
            types.add(type.getLogicalType());
        }
        RowType columns = Schemas.normalize(Schemas.of(signature.inputs().getFieldNames(), types));
        return new TableArgument(getters, columns, signature.bindByName(columns));
    }

    /** Returns the function's arguments as a table of one row, which the caller closes. */
    GpuTable from(Row row) {
        RowData values =
                GenericRowData.of(getters.stream().map(getter -> getter.apply(row)).toArray());
        return Engines.cpu().evaluate(HostTable.of(columns, List.of(values)), arguments);
    }
}
