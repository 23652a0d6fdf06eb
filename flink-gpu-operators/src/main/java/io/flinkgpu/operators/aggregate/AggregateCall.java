package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeMerging;
import org.jspecify.annotations.Nullable;

/**
 * An aggregate function with its argument. It is computed from accumulators, which are sums, minima
 * and maxima, and so can be merged in any order.
 *
 * @param distinct whether each value counts once, which the operator sees to
 * @param filter the rows that count; null for all
 */
@Internal
public record AggregateCall(Kind kind, Expr argument, boolean distinct, @Nullable Expr filter) {
    public enum Kind {
        COUNT,
        SUM,
        MIN,
        MAX,
        AVG
    }

    public AggregateCall(Kind kind, Expr argument) {
        this(kind, argument, false, null);
    }

    /** The call over those of its rows for which the condition is TRUE. */
    public AggregateCall where(Expr condition) {
        return new AggregateCall(
                kind,
                argument,
                distinct,
                filter == null ? condition : Exprs.onlyIf(filter, condition));
    }

    /** State records this text, and a restore compares it. */
    public String signature() {
        return kind
                + "("
                + (distinct ? "DISTINCT " : "")
                + argument.type().asSerializableString()
                + ")";
    }

    /** COUNT(*). */
    public static AggregateCall countRows() {
        return new AggregateCall(Kind.COUNT, Exprs.literal(1));
    }

    /** The result, with the type that Flink SQL gives it. */
    public Expr result(Accumulators accumulators) {
        if (distinct) {
            throw new ValidationException(
                    String.format("%s(DISTINCT %s) is only for windows.", kind, argument));
        } else if (filter != null) {
            return new AggregateCall(kind, Exprs.onlyIf(filter, argument)).result(accumulators);
        }
        return switch (kind) {
            case COUNT -> count(accumulators);
            case SUM ->
                    argument.type() instanceof DecimalType
                            ? sum(accumulators)
                            : Exprs.cast(sum(accumulators), argument.type());
            case AVG -> average(sum(accumulators), count(accumulators));
            case MIN -> extreme(accumulators, Reduction.MIN, argument);
            // NaN sorts last, so it is the minimum only of NaNs. The maximum ignores it likewise.
            case MAX ->
                    argument.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                            ? Exprs.negate(
                                    extreme(accumulators, Reduction.MIN, Exprs.negate(argument)))
                            : extreme(accumulators, Reduction.MAX, argument);
        };
    }

    private Expr count(Accumulators accumulators) {
        Expr one = Exprs.literal(1L);
        boolean everyRow = argument instanceof Expr.Literal literal && literal.value() != null;
        return accumulators.of(
                Reduction.SUM,
                everyRow ? one : Exprs.ifElse(Exprs.isNull(argument), Exprs.literal(0L), one));
    }

    private Expr sum(Accumulators accumulators) {
        if (!argument.type().is(LogicalTypeFamily.NUMERIC)) {
            throw new ValidationException(
                    String.format(
                            "%s needs a number, but %s is %s.", kind, argument, argument.type()));
        }
        if (argument.type() instanceof DecimalType decimal) {
            // Two halves, since a 128-bit sum would wrap around where Flink's gives NULL.
            LogicalType half = new DecimalType(DecimalType.MAX_PRECISION, 0);
            return Exprs.call(
                    Op.DECIMAL_JOIN,
                    LogicalTypeMerging.findSumAggType(decimal),
                    accumulators.of(Reduction.SUM, Exprs.call(Op.DECIMAL_HIGH, half, argument)),
                    accumulators.of(Reduction.SUM, Exprs.call(Op.DECIMAL_LOW, half, argument)));
        }
        boolean exact = argument.type().is(LogicalTypeFamily.INTEGER_NUMERIC);
        return accumulators.of(
                Reduction.SUM, Exprs.cast(argument, exact ? Exprs.BIGINT : Exprs.DOUBLE));
    }

    /** Where the count is 0 the sum is NULL, and so is their quotient. */
    private Expr average(Expr sum, Expr count) {
        Expr quotient = Exprs.arithmetic(Op.DIVIDE, sum, count);
        return Exprs.cast(quotient, LogicalTypeMerging.findAvgAggType(argument.type()));
    }

    private Expr extreme(Accumulators accumulators, Reduction reduction, Expr value) {
        return Comparables.decode(
                accumulators.of(reduction, Comparables.encode(value, kind.name())), value.type());
    }
}
