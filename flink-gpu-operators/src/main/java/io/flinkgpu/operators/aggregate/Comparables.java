package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Encodes values so that the engines group and order them as Flink does the originals. A
 * floating-point number becomes an integer with the same order, which keeps 0.0 and -0.0 apart. A
 * timestamp with a precision of at most 3 becomes its epoch milliseconds. Other values stay as they
 * are.
 */
@Internal
public final class Comparables {
    /** Flink's state keeps a timestamp of at most this precision as milliseconds. */
    private static final int COMPACT_PRECISION = 3;

    private Comparables() {}

    /**
     * Returns the encoded value, and refuses a value of a nested type.
     *
     * @param usedBy the function or clause that needs the value, for the error message
     */
    public static Expr encode(Expr value, String usedBy) {
        LogicalType type = value.type();
        if (Layout.of(type).isNested()) {
            throw new ValidationException(
                    String.format(
                            "%s cannot take %s, which is %s. Use its fields.",
                            usedBy, value, type));
        } else if (type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            return Exprs.call(
                    Op.TO_ORDERED_BITS,
                    type.is(LogicalTypeRoot.FLOAT) ? Exprs.INT : Exprs.BIGINT,
                    value);
        }
        return isCompactTimestamp(type) ? Exprs.epochMillis(value) : value;
    }

    /**
     * Encodes a value unless its type is nested. It serves to compare rows as a whole, where nested
     * values may stay as they are.
     */
    public static Expr encodeIfFlat(Expr value) {
        return Layout.of(value.type()).isNested() ? value : encode(value, "");
    }

    /** Encodes a value for ORDER BY, in which -0.0 equals 0.0, unlike in a key. */
    public static Expr forSorting(Expr value) {
        return encode(
                value.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                        ? Exprs.arithmetic(
                                Op.ADD, value, Exprs.cast(Exprs.literal(0), value.type()))
                        : value,
                "ORDER BY");
    }

    /**
     * Returns a value as it is after Flink has shuffled or stored it: a timestamp with a precision
     * of at most 3 loses any fraction of a millisecond.
     */
    public static Expr asStored(Expr value) {
        return isCompactTimestamp(value.type())
                ? decode(Exprs.epochMillis(value), value.type())
                : value;
    }

    /**
     * Returns the condition that two lists of values differ at any position. NULL equals NULL, and
     * the condition itself is never NULL.
     */
    public static Expr differ(List<Expr> these, List<Expr> others) {
        if (these.size() > 1) {
            int half = these.size() / 2;
            return Exprs.logic(
                    Op.OR,
                    differ(these.subList(0, half), others.subList(0, half)),
                    differ(these.subList(half, these.size()), others.subList(half, these.size())));
        } else if (these.isEmpty()) {
            return Exprs.literal(false);
        }
        Expr one = encode(these.get(0), "");
        Expr other = encode(others.get(0), "");
        return Exprs.coalesce(
                Exprs.compare(Op.NOT_EQUAL, one, other),
                Exprs.logic(Op.OR, Exprs.isNotNull(one), Exprs.isNotNull(other)));
    }

    /** Reverses {@link #encode} for a value of this type. */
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
