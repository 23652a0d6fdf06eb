package io.flinkgpu.formats.spi;

import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/** The kinds of columns that formats tell apart, in the same order as in kinds.cuh. */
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

    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernels.
    public int code() {
        return ordinal();
    }
}
