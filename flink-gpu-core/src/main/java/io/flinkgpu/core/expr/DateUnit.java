package io.flinkgpu.core.expr;

import org.apache.flink.annotation.Internal;

/**
 * The units of {@link Op#DATE_FIELD} and its like, named as in SQL and ordered as in calendar.cuh.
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

    /** The unit as an argument. */
    @SuppressWarnings("EnumOrdinal") // The order is the contract with the kernel.
    public Expr literal() {
        return Exprs.literal(ordinal());
    }
}
