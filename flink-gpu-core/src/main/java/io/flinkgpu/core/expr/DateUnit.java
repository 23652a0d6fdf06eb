package io.flinkgpu.core.expr;

import org.apache.flink.annotation.Internal;

/**
 * The calendar units of {@link Op#DATE_FIELD}, {@link Op#DATE_FLOOR} and {@link Op#DATE_CEIL},
 * named as in SQL. The order must match {@code enum DateUnit} in calendar.cuh.
 */
@Internal
public enum DateUnit {
    MILLENNIUM,
    CENTURY,
    DECADE,
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    DOY,
    DOW,
    ISODOW,
    ISOYEAR;

    /** Returns the INT literal that passes this unit to one of the date operations. */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    public Expr literal() {
        return Exprs.literal(ordinal());
    }
}
