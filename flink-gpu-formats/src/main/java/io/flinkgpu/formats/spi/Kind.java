package io.flinkgpu.formats.spi;

import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * The groups of Flink's logical types that the format kernels distinguish. Types of one kind differ
 * only in attributes such as width and precision. The constants and their order must match {@code
 * Kind} in kinds.cuh.
 */
@Internal
public enum Kind {
    BOOLEAN,
    INTEGER,
    FLOATING,
    DECIMAL,
    STRING,
    BYTES,
    DATE,
    TIME,
    TIMESTAMP,
    TIMESTAMP_LTZ,
    ROW,
    ARRAY,
    MAP;

    public static Kind of(LogicalType type) {
        return switch (type.getTypeRoot()) {
            case TINYINT, SMALLINT, INTEGER, BIGINT -> INTEGER;
            case FLOAT, DOUBLE -> FLOATING;
            case CHAR, VARCHAR -> STRING;
            case BINARY, VARBINARY -> BYTES;
            case TIME_WITHOUT_TIME_ZONE -> TIME;
            case TIMESTAMP_WITHOUT_TIME_ZONE -> TIMESTAMP;
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> TIMESTAMP_LTZ;
            default -> valueOf(type.getTypeRoot().name());
        };
    }

    /** Returns the value of this constant in kinds.cuh. */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernels.
    public int code() {
        return ordinal();
    }
}
