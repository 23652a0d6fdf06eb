package io.flinkgpu.udf.substrait.function;

import static org.apache.flink.table.types.logical.LogicalTypeFamily.APPROXIMATE_NUMERIC;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.INTEGER_NUMERIC;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import java.math.BigDecimal;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** The ranges of the numeric types, and numeric casts that check those ranges. */
final class NumericCasts {
    private NumericCasts() {}

    static int bits(LogicalType type) {
        return Layout.of(type).width() * Byte.SIZE;
    }

    /** Returns the minimum value of an integer type. */
    static long least(LogicalType type) {
        return -1L << (bits(type) - 1);
    }

    /** Returns whether {@code type} can represent every value of {@code other} exactly. */
    static boolean holds(LogicalType type, LogicalType other) {
        if (type instanceof DecimalType decimal) {
            return !other.is(APPROXIMATE_NUMERIC)
                    && decimal.getScale() >= LogicalTypeChecks.getScale(other)
                    && wholeDigits(type) >= wholeDigits(other);
        } else if (other instanceof DecimalType) {
            return false;
        }
        return type.is(INTEGER_NUMERIC) == other.is(INTEGER_NUMERIC)
                ? bits(type) >= bits(other)
                : type.is(APPROXIMATE_NUMERIC) && bits(type) > bits(other);
    }

    private static int wholeDigits(LogicalType exact) {
        return LogicalTypeChecks.getPrecision(exact) - LogicalTypeChecks.getScale(exact);
    }

    static LogicalType common(LogicalType one, LogicalType other) {
        if (holds(one, other) || holds(other, one)) {
            return holds(one, other) ? one : other;
        }
        return one.is(APPROXIMATE_NUMERIC) || other.is(APPROXIMATE_NUMERIC)
                ? Exprs.DOUBLE
                : Exprs.commonType(one, other).orElseThrow();
    }

    /** Returns a condition that holds if a floating-point number is neither infinite nor NaN. */
    static Expr isFinite(Expr value) {
        return Exprs.compare(
                Op.LESS,
                Exprs.call(Op.ABS, Exprs.DOUBLE, Exprs.cast(value, Exprs.DOUBLE)),
                Exprs.literal(Double.POSITIVE_INFINITY));
    }

    /**
     * Casts a number. A cast to an integer drops the fraction, and a cast to a decimal rounds half
     * up. A value out of range gives NULL if the cast is lenient, and otherwise fails the job.
     */
    static Expr cast(Expr value, LogicalType to, boolean lenient) {
        if (to.is(INTEGER_NUMERIC)
                && value.type().is(INTEGER_NUMERIC)
                && value instanceof Expr.Literal literal
                && literal.value() instanceof Number number
                && number.longValue() >= least(to)
                && number.longValue() <= ~least(to)) {
            // A literal stays a literal, for the functions that need a constant argument.
            return integer(number.longValue(), to);
        } else if (to.is(APPROXIMATE_NUMERIC) || holds(to, value.type())) {
            return Exprs.cast(value, to);
        }
        return Exprs.let(
                value,
                bound -> {
                    Expr failure =
                            lenient
                                    ? Exprs.nullOf(to)
                                    : SubstraitCasts.failure(
                                            "the cast of " + value.label(),
                                            "it does not fit " + to,
                                            to,
                                            bound);
                    Expr cast = Exprs.cast(bound, to);
                    if (to.is(INTEGER_NUMERIC)) {
                        return new Expr.Case(Exprs.logic(Op.NOT, fits(bound, to)), failure, cast);
                    }
                    // Flink's cast to a decimal gives NULL for what is too large.
                    return Exprs.onlyIf(
                            Exprs.isNotNull(bound),
                            Exprs.coalesce(
                                    bound.type().is(APPROXIMATE_NUMERIC)
                                            ? Exprs.onlyIf(isFinite(bound), cast)
                                            : cast,
                                    failure));
                });
    }

    static Expr integer(long value, LogicalType type) {
        return Exprs.literal(
                switch (type.getTypeRoot()) {
                    case TINYINT -> (Object) (byte) value;
                    case SMALLINT -> (Object) (short) value;
                    case INTEGER -> (Object) (int) value;
                    default -> (Object) value;
                });
    }

    private static Expr fits(Expr value, LogicalType integer) {
        BigDecimal below = BigDecimal.valueOf(least(integer)).subtract(BigDecimal.ONE);
        BigDecimal above = BigDecimal.valueOf(least(integer)).negate();
        boolean floating = value.type().is(APPROXIMATE_NUMERIC);
        // The minimum BIGINT minus one rounds to that minimum as a DOUBLE, so take the next lower
        // DOUBLE.
        double lowest = Math.min(below.doubleValue(), Math.nextDown((double) least(integer)));
        return Exprs.logic(
                Op.AND,
                SubstraitCasts.compare(
                        Op.GREATER, value, Exprs.literal(floating ? (Object) lowest : below)),
                SubstraitCasts.compare(
                        Op.LESS,
                        value,
                        Exprs.literal(floating ? (Object) above.doubleValue() : above)));
    }
}
