package io.flinkgpu.core.table;

import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The memory layout of a column's values, which is identical on the device, on the heap and in
 * storage. A column has up to three little-endian buffers, as in Arrow: a validity bitmap, 32-bit
 * offsets, and data.
 */
@Internal
public enum Layout {
    /** One byte, 0 or 1. */
    BOOL8(1),
    INT8(1),
    INT16(2),
    /** INT; DATE, as days since 1970; and TIME, as milliseconds of the day. */
    INT32(4),
    INT64(8),
    FLOAT32(4),
    FLOAT64(8),
    /**
     * A DECIMAL's unscaled value; or a timestamp, with epoch milliseconds in the high half and the
     * nanosecond of the millisecond in the low. No 64-bit unit holds both nanoseconds and year
     * 9999.
     */
    INT128(16),
    /** STRING, as UTF-8, and BYTES. A NULL has length 0. */
    VARIABLE(0),
    /** ROW. Where the row is NULL, so is each of its fields. */
    STRUCT(0),
    /** ARRAY; or MAP, as a list of key and value rows. A NULL has no elements. */
    LIST(0);

    private final int width;

    Layout(int width) {
        this.width = width;
    }

    /** Returns the bytes of one value, or 0 for a layout without a fixed width. */
    public int width() {
        return width;
    }

    public boolean hasOffsets() {
        return this == VARIABLE || this == LIST;
    }

    public boolean isNested() {
        return this == STRUCT || this == LIST;
    }

    public static Layout of(LogicalType type) {
        return find(type)
                .orElseThrow(() -> new IllegalArgumentException(type + " is not supported."));
    }

    /** Returns the layout of a type, or nothing if tables do not support the type. */
    public static Optional<Layout> find(LogicalType type) {
        return Optional.ofNullable(
                switch (type.getTypeRoot()) {
                    case BOOLEAN -> BOOL8;
                    case TINYINT -> INT8;
                    case SMALLINT -> INT16;
                    case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> INT32;
                    case BIGINT -> INT64;
                    case FLOAT -> FLOAT32;
                    case DOUBLE -> FLOAT64;
                    case DECIMAL, TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                            INT128;
                    case CHAR, VARCHAR, BINARY, VARBINARY -> VARIABLE;
                    case ROW -> STRUCT;
                    case ARRAY, MAP -> LIST;
                    default -> null;
                });
    }

    /** Returns the types of the child columns of a column of this type. */
    public static List<LogicalType> children(LogicalType type) {
        if (type instanceof MapType map) {
            return List.of(RowType.of(map.getKeyType(), map.getValueType()));
        }
        return type.getChildren();
    }

    /**
     * Returns the bytes that any value of this type takes, even a NULL, without its validity bit.
     */
    public static long fixedBytes(LogicalType type) {
        Layout layout = of(type);
        if (layout == STRUCT) {
            return type.getChildren().stream().mapToLong(Layout::fixedBytes).sum();
        }
        return layout.hasOffsets() ? Integer.BYTES : layout.width;
    }

    public static int bitmapBytes(int rows) {
        return (rows + 7) >>> 3;
    }
}
