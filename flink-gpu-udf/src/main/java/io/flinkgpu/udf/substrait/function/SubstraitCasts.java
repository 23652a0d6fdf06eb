package io.flinkgpu.udf.substrait.function;

import static org.apache.flink.table.types.logical.LogicalTypeFamily.BINARY_STRING;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.CHARACTER_STRING;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.DATETIME;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.EXACT_NUMERIC;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.NUMERIC;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.TIMESTAMP;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TextExprs;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.BooleanType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Translates Substrait's explicit casts, and adds the implicit ones that producers leave to the
 * consumer. Unlike Flink's casts, none wraps around on overflow.
 */
@Internal
public final class SubstraitCasts {
    private SubstraitCasts() {}

    /**
     * Returns whether every value of type {@code from} can be represented exactly in {@code to}.
     */
    public static boolean isLossless(LogicalType from, LogicalType to) {
        List<LogicalType> parts = from.getChildren();
        if (!parts.isEmpty()) {
            return equalsIgnoringFieldNames(from, to);
        } else if (from.is(NUMERIC) && to.is(NUMERIC)) {
            return NumericCasts.holds(to, from);
        } else if (from.is(TIMESTAMP)) {
            return to.is(from.getTypeRoot())
                    && LogicalTypeChecks.getPrecision(from) <= LogicalTypeChecks.getPrecision(to);
        }
        return to.is(from.getTypeRoot())
                || Stream.of(CHARACTER_STRING, BINARY_STRING)
                        .anyMatch(family -> from.is(family) && to.is(family));
    }

    private static boolean equalsIgnoringFieldNames(LogicalType from, LogicalType to) {
        List<LogicalType> parts = from.getChildren();
        return parts.isEmpty()
                ? from.equals(to)
                : to.is(from.getTypeRoot())
                        && parts.size() == to.getChildren().size()
                        && IntStream.range(0, parts.size())
                                .allMatch(
                                        part ->
                                                equalsIgnoringFieldNames(
                                                        parts.get(part),
                                                        to.getChildren().get(part)));
    }

    /**
     * Casts a value to the type that the plan declares for it. Unless the types differ only in
     * field names, which the value then keeps, both must be numeric or both be date-time types.
     */
    public static Expr toDeclaredType(Expr value, LogicalType type) {
        LogicalType actual = value.type();
        if (equalsIgnoringFieldNames(actual, type)) {
            return value;
        } else if (!(actual.is(NUMERIC) && type.is(NUMERIC))
                && !(actual.is(DATETIME) && type.is(DATETIME))) {
            throw InvalidPlanException.of(
                    "The plan declares %s for %s, which is %s.", type, value.label(), actual);
        }
        return cast(value, type, false);
    }

    /** Casts the values to a common type that holds them all. */
    public static List<Expr> toCommonType(List<Expr> values) {
        LogicalType type =
                values.stream().map(Expr::type).reduce(SubstraitCasts::common).orElseThrow();
        return values.stream().map(value -> cast(value, type, false)).toList();
    }

    private static LogicalType common(LogicalType one, LogicalType other) {
        if (one.is(NUMERIC) && other.is(NUMERIC)) {
            return NumericCasts.common(one, other);
        } else if (isLossless(other, one) || (one.is(TIMESTAMP) && other instanceof DateType)) {
            return one;
        } else if (isLossless(one, other) || (other.is(TIMESTAMP) && one instanceof DateType)) {
            return other;
        }
        throw InvalidPlanException.of("%s and %s have no common type.", one, other);
    }

    /**
     * Compares two values after any implicit cast. A string that is compared with a date or a time
     * is parsed as one, since Ibis writes such comparisons.
     */
    public static Expr compare(Op op, Expr left, Expr right) {
        if (left.type().is(EXACT_NUMERIC) && right.type().is(EXACT_NUMERIC)) {
            return Exprs.compare(op, left, right);
        } else if (left.type().is(DATETIME) && right.type().is(CHARACTER_STRING)) {
            return compare(op, left, cast(right, left.type(), false));
        } else if (right.type().is(DATETIME) && left.type().is(CHARACTER_STRING)) {
            return compare(op, cast(left, right.type(), false), right);
        }
        List<Expr> both = toCommonType(List.of(left, right));
        return Exprs.compare(op, both.get(0), both.get(1));
    }

    /**
     * Casts a value. One that the target type cannot hold gives NULL if the cast is lenient, and
     * otherwise fails the job.
     */
    public static Expr cast(Expr value, LogicalType to, boolean lenient) {
        LogicalType from = value.type();
        if (from.equals(to)) {
            return value;
        } else if (value instanceof Expr.Literal literal && literal.value() == null) {
            return Exprs.nullOf(to.is(CHARACTER_STRING) ? Exprs.STRING : to);
        } else if (from.is(NUMERIC) && to.is(NUMERIC)) {
            return NumericCasts.cast(value, to, lenient);
        } else if (to.is(CHARACTER_STRING) && from.getChildren().isEmpty()) {
            return TextExprs.fitToLength(toText(value), Integer.MAX_VALUE, to);
        } else if (isLossless(from, to) || (from.is(CHARACTER_STRING) && to.is(BINARY_STRING))) {
            return Exprs.cast(value, to);
        } else if (from.is(CHARACTER_STRING) && to.getChildren().isEmpty()) {
            return Exprs.cast(
                    Exprs.call(
                            lenient ? Op.TRY_FROM_TEXT : Op.FROM_TEXT,
                            SubstraitDateTimes.local(to),
                            value),
                    to);
        } else if (from.is(TIMESTAMP)
                ? to.is(DATETIME)
                : from instanceof DateType && to.is(TIMESTAMP)) {
            return SubstraitDateTimes.cast(value, to);
        } else if (from instanceof BooleanType && to.is(NUMERIC)) {
            return NumericCasts.cast(Exprs.constantByCondition(value, 1, 0), to, lenient);
        } else if (from.is(NUMERIC) && to instanceof BooleanType) {
            return compare(Op.NOT_EQUAL, value, Exprs.literal(0));
        }
        throw InvalidPlanException.of(
                "flink-gpu has no cast of %s, which is %s, to %s.", value.label(), from, to);
    }

    private static Expr toText(Expr value) {
        if (value.type() instanceof BooleanType) {
            return Exprs.constantByCondition(value, "true", "false");
        }
        return value.type().is(CHARACTER_STRING)
                ? value
                : Exprs.call(
                        Op.TO_TEXT,
                        Exprs.STRING,
                        Exprs.cast(value, SubstraitDateTimes.local(value.type())));
    }

    /** Returns an expression that fails the job when a row evaluates it. */
    static Expr failure(String subject, String cause, LogicalType type, Expr... arguments) {
        return new Expr.Call(
                Op.FAIL,
                Stream.concat(
                                Stream.of(
                                        Exprs.literal(
                                                "Cannot compute " + subject + ": " + cause + ".")),
                                Stream.of(arguments))
                        .toList(),
                type);
    }
}
