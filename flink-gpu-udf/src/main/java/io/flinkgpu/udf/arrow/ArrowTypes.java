package io.flinkgpu.udf.arrow;

import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.TimestampUnit;
import java.util.List;
import org.apache.arrow.vector.complex.MapVector;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.TimeUnit;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Maps Flink's types to the Arrow types in which users' functions receive and return values. */
@Internal
public final class ArrowTypes {
    private ArrowTypes() {}

    public static Schema schemaOf(RowType row) {
        return new Schema(fieldsOf(row));
    }

    private static List<Field> fieldsOf(RowType row) {
        return row.getFields().stream()
                .map(each -> field(each.getName(), each.getType(), true))
                .toList();
    }

    private static Field field(String name, LogicalType type, boolean nullable) {
        List<Field> children = List.of();
        if (type instanceof RowType row) {
            children = fieldsOf(row);
        } else if (type instanceof ArrayType array) {
            children = List.of(field("item", array.getElementType(), true));
        } else if (type instanceof MapType map) {
            children =
                    List.of(
                            new Field(
                                    MapVector.DATA_VECTOR_NAME,
                                    FieldType.notNullable(ArrowType.Struct.INSTANCE),
                                    List.of(
                                            field(MapVector.KEY_NAME, map.getKeyType(), false),
                                            field(
                                                    MapVector.VALUE_NAME,
                                                    map.getValueType(),
                                                    true))));
        }
        return new Field(name, new FieldType(nullable, typeOf(type), null), children);
    }

    private static ArrowType typeOf(LogicalType type) {
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> ArrowType.Bool.INSTANCE;
            case TINYINT, SMALLINT, INTEGER, BIGINT ->
                    new ArrowType.Int(Layout.of(type).width() * Byte.SIZE, true);
            case FLOAT -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
            case DOUBLE -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
            case DECIMAL ->
                    new ArrowType.Decimal(
                            LogicalTypeChecks.getPrecision(type),
                            LogicalTypeChecks.getScale(type),
                            128);
            case CHAR, VARCHAR -> ArrowType.Utf8.INSTANCE;
            case BINARY, VARBINARY -> ArrowType.Binary.INSTANCE;
            case DATE -> new ArrowType.Date(DateUnit.DAY);
            case TIME_WITHOUT_TIME_ZONE -> new ArrowType.Time(TimeUnit.MILLISECOND, Integer.SIZE);
            case TIMESTAMP_WITHOUT_TIME_ZONE -> new ArrowType.Timestamp(unitOf(type), null);
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> new ArrowType.Timestamp(unitOf(type), "UTC");
            case ROW -> ArrowType.Struct.INSTANCE;
            case ARRAY -> ArrowType.List.INSTANCE;
            case MAP -> new ArrowType.Map(false);
            default -> throw new IllegalArgumentException("No column has type " + type);
        };
    }

    private static TimeUnit unitOf(LogicalType timestamp) {
        return TimeUnit.valueOf(TimestampUnit.of(timestamp).name());
    }
}
