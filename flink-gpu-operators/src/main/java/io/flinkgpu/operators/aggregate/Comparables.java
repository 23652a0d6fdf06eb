package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Values in a form that the engines group and order as Flink does the originals. */
@Internal
public final class Comparables {
    /** Flink's state keeps a timestamp of at most this precision as milliseconds. */
    private static final int COMPACT_PRECISION = 3;

    private Comparables() {}

    /** The value in that form. {@code user} is what needs it, for the error if it is nested. */
    public static Expr encode(Expr value, String user) {
        LogicalType type = value.type();
        if (Layout.of(type).isNested()) {
            throw new ValidationException(
                    String.format(
                            "%s cannot take %s, which is %s. Use its fields.", user, value, type));
        } else if (type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            return Exprs.call(
                    Op.TO_ORDERED_BITS,
                    type.is(LogicalTypeRoot.FLOAT) ? Exprs.INT : Exprs.BIGINT,
                    value);
        }
        return isCompactTimestamp(type) ? Exprs.epochMillis(value) : value;
    }

    public static Expr decode(Expr encoded, LogicalType type) {
        if (type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            return Exprs.call(Op.FROM_ORDERED_BITS, type, encoded);
        }
        return isCompactTimestamp(type) ? Exprs.call(Op.FROM_EPOCH_MILLIS, type, encoded) : encoded;
    }

    private static boolean isCompactTimestamp(LogicalType type) {
        return type.is(LogicalTypeFamily.TIMESTAMP)
                && LogicalTypeChecks.getPrecision(type) <= COMPACT_PRECISION;
    }
}
