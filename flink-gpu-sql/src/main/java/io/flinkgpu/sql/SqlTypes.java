package io.flinkgpu.sql;

import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Maps SQL's types to the column types of a {@code GpuTable}. A value has the same representation
 * in {@link RowData} under both types.
 */
@Internal
public final class SqlTypes {
    private SqlTypes() {}

    /**
     * Returns the schema of a table that holds rows of this SQL type.
     *
     * @throws UnsupportedOperationException naming a column whose type no table can hold
     */
    public static RowType schemaOf(LogicalType row) {
        List<String> names = LogicalTypeChecks.getFieldNames(row);
        List<LogicalType> types = new ArrayList<>();
        for (LogicalType field : LogicalTypeChecks.getFieldTypes(row)) {
            String name = names.get(types.size());
            types.add(
                    find(field)
                            .orElseThrow(
                                    () ->
                                            new UnsupportedOperationException(
                                                    String.format(
                                                            "the GPU cannot hold column `%s` of"
                                                                    + " type %s",
                                                            name, field.asSummaryString()))));
        }
        return Schemas.of(names, types);
    }

    public static LogicalType of(LogicalType type) {
        return find(type)
                .orElseThrow(
                        () ->
                                new UnsupportedOperationException(
                                        "the GPU cannot hold the type " + type.asSummaryString()));
    }

    public static Optional<LogicalType> find(LogicalType type) {
        List<LogicalType> parts =
                type.getChildren().stream().flatMap(part -> find(part).stream()).toList();
        if (parts.size() < type.getChildren().size()) {
            return Optional.empty();
        }
        return Optional.ofNullable(
                switch (type.getTypeRoot()) {
                    case CHAR, VARCHAR -> Exprs.STRING;
                    case BINARY, VARBINARY -> new VarBinaryType(VarBinaryType.MAX_LENGTH);
                    case BOOLEAN,
                            TINYINT,
                            SMALLINT,
                            INTEGER,
                            BIGINT,
                            FLOAT,
                            DOUBLE,
                            DECIMAL,
                            DATE,
                            TIME_WITHOUT_TIME_ZONE ->
                            type.copy(true);
                    // A new type, to drop the mark of a rowtime or proctime attribute.
                    case TIMESTAMP_WITHOUT_TIME_ZONE ->
                            new TimestampType(LogicalTypeChecks.getPrecision(type));
                    case TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                            new LocalZonedTimestampType(LogicalTypeChecks.getPrecision(type));
                    case INTERVAL_YEAR_MONTH -> Exprs.INT;
                    case INTERVAL_DAY_TIME -> Exprs.BIGINT;
                    case ARRAY -> new ArrayType(parts.get(0));
                    case MAP -> new MapType(parts.get(0), parts.get(1));
                    case MULTISET -> new MapType(parts.get(0), Exprs.INT);
                    case ROW, STRUCTURED_TYPE ->
                            parts.isEmpty()
                                    ? null
                                    : Schemas.of(LogicalTypeChecks.getFieldNames(type), parts);
                    default -> null;
                });
    }
}
