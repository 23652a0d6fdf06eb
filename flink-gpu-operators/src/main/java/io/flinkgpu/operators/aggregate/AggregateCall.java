package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Moments;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeMerging;
import org.jspecify.annotations.Nullable;

/**
 * An aggregate function with its argument. It is computed from accumulators, which are sums, minima
 * and maxima, and so can be merged in any order. Only FIRST_VALUE and LAST_VALUE need that of the
 * rows.
 *
 * @param distinct whether each value counts once, which the operator sees to
 * @param filter the rows that count; null for all
 */
@Internal
public record AggregateCall(Kind kind, Expr argument, boolean distinct, @Nullable Expr filter)
        implements WindowCall {
    public enum Kind {
        COUNT,
        SUM,
        /** A SUM that is 0 where there is nothing to add. One that overflows is still NULL. */
        SUM0,
        MIN,
        MAX,
        AVG,
        FIRST_VALUE,
        LAST_VALUE,
        VAR_POP,
        VAR_SAMP,
        STDDEV_POP,
        STDDEV_SAMP,
        /** Counts the numbers that are finite. */
        AUXILIARY_COUNT,
        /** Adds a BIGINT, or a term of {@link Moments}, and keeps its type. */
        AUXILIARY_SUM,
        /** See {@link Moments#squaredDeviations}. */
        AUXILIARY_DEVIATIONS;

        /**
         * Whether a planner adds such calls behind those of a query, to correct their results. They
         * are no part of an operator's uid or of what its state means, and their accumulators are
         * {@linkplain Accumulators#optionalSum optional}.
         */
        public boolean isAuxiliary() {
            return this == AUXILIARY_COUNT || this == AUXILIARY_SUM || this == AUXILIARY_DEVIATIONS;
        }

        /**
         * Whether the result is one of the values, so that a retraction cannot be subtracted from
         * it.
         */
        public boolean picks() {
            return isOrdered() || this == MIN || this == MAX;
        }

        public boolean isOrdered() {
            return this == FIRST_VALUE || this == LAST_VALUE;
        }
    }

    public AggregateCall(Kind kind, Expr argument) {
        this(kind, argument, false, null);
    }

    @Override
    public AggregateCall where(Expr condition) {
        return new AggregateCall(
                kind,
                argument,
                distinct,
                filter == null ? condition : Exprs.onlyIf(filter, condition));
    }

    /** State records this text, and a restore compares it. */
    public String signature() {
        return (kind == Kind.SUM0 ? Kind.SUM : kind)
                + "("
                + (distinct ? "DISTINCT " : "")
                + argument.type().asSerializableString()
                + ")";
    }

    /** The signatures of the calls that are not {@linkplain Kind#isAuxiliary auxiliary}. */
    public static List<String> signatures(List<AggregateCall> calls) {
        return calls.stream()
                .filter(call -> !call.kind.isAuxiliary())
                .map(AggregateCall::signature)
                .toList();
    }

    /** Some names that end in those of the calls, less those of the auxiliary calls. */
    public static List<String> ownNames(List<String> names, List<? extends WindowCall> calls) {
        long auxiliary =
                calls.stream()
                        .filter(
                                call ->
                                        call instanceof AggregateCall builtIn
                                                && builtIn.kind.isAuxiliary())
                        .count();
        return names.subList(0, names.size() - (int) auxiliary);
    }

    /** COUNT(*). */
    public static AggregateCall countRows() {
        return new AggregateCall(Kind.COUNT, Exprs.literal(1));
    }

    /** The result, with the type that Flink SQL gives it. */
    public Expr result(Accumulators accumulators) {
        if (distinct) {
            throw new ValidationException(
                    String.format("A GpuBatch has no %s(DISTINCT %s).", kind, argument));
        } else if (filter != null) {
            return new AggregateCall(kind, filtered()).result(accumulators);
        }
        return switch (kind) {
            case COUNT -> count(accumulators);
            case SUM -> ifAny(accumulators, asResult(sum(accumulators, UnaryOperator.identity())));
            case SUM0 -> sumFromZero(accumulators);
            case AUXILIARY_COUNT -> accumulators.optionalSum(Moments.term(argument, Moments.COUNT));
            case AUXILIARY_SUM -> accumulators.optionalSum(argument);
            case AUXILIARY_DEVIATIONS ->
                    Moments.squaredDeviations(
                            argument.type(),
                            Moments.terms(argument).stream()
                                    .map(accumulators::optionalSum)
                                    .toList());
            case AVG ->
                    ifAny(
                            accumulators,
                            average(
                                    sum(accumulators, UnaryOperator.identity()),
                                    count(accumulators)));
            case VAR_POP, VAR_SAMP -> variance(accumulators, kind == Kind.VAR_SAMP);
            case STDDEV_POP, STDDEV_SAMP ->
                    Exprs.call(
                            Op.POWER,
                            Exprs.DOUBLE,
                            variance(accumulators, kind == Kind.STDDEV_SAMP),
                            Exprs.literal(0.5));
            case MIN, FIRST_VALUE, LAST_VALUE -> extreme(accumulators, reduction(), argument);
            // NaN sorts last, so it is the minimum only of NaNs. The maximum ignores it likewise.
            case MAX ->
                    argument.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                            ? Exprs.negate(
                                    extreme(accumulators, Reduction.MIN, Exprs.negate(argument)))
                            : extreme(accumulators, Reduction.MAX, argument);
        };
    }

    /** The same, as Flink has it where rows may leave: there NaN is the greatest value. */
    public Expr retractableResult(Accumulators accumulators) {
        return kind == Kind.MAX
                ? extreme(accumulators, Reduction.MAX, filtered())
                : result(accumulators);
    }

    /** The argument, which is NULL where the filter does not hold. */
    public Expr filtered() {
        return filter == null ? argument : Exprs.onlyIf(filter, argument);
    }

    /** For a kind that {@link Kind#picks}. */
    public Reduction reduction() {
        return switch (kind) {
            case FIRST_VALUE -> Reduction.FIRST;
            case LAST_VALUE -> Reduction.LAST;
            default -> Reduction.valueOf(kind.name());
        };
    }

    /** A sum from which all was retracted is 0, and its result NULL. */
    private Expr ifAny(Accumulators accumulators, Expr result) {
        return accumulators.takeRetractions()
                ? Exprs.onlyIf(
                        Exprs.compare(Op.NOT_EQUAL, count(accumulators), Exprs.literal(0L)), result)
                : result;
    }

    /** By the formula that Flink's planner puts in its place, over DOUBLEs, and then corrected. */
    private Expr variance(Accumulators accumulators, boolean ofSample) {
        checkNumeric();
        Expr value = Exprs.cast(argument, Exprs.DOUBLE);
        Expr sum = accumulators.of(Reduction.SUM, value);
        Expr squares = accumulators.of(Reduction.SUM, Exprs.arithmetic(Op.MULTIPLY, value, value));
        Expr count = count(accumulators);
        Expr freedom = TimeExprs.plus(count, ofSample ? -1 : 0);
        Expr spread =
                Exprs.arithmetic(
                        Op.SUBTRACT,
                        squares,
                        Exprs.arithmetic(
                                Op.DIVIDE, Exprs.arithmetic(Op.MULTIPLY, sum, sum), count));
        Variance variance =
                new Variance(
                        count,
                        freedom,
                        new AggregateCall(Kind.AUXILIARY_COUNT, argument).result(accumulators),
                        new AggregateCall(Kind.AUXILIARY_DEVIATIONS, argument)
                                .result(accumulators));
        return Exprs.onlyIf(
                Exprs.compare(Op.GREATER, freedom, Exprs.literal(0L)),
                variance.correct(Exprs.arithmetic(Op.DIVIDE, spread, freedom)));
    }

    private Expr count(Accumulators accumulators) {
        Expr one = Exprs.literal(1L);
        boolean everyRow = argument instanceof Expr.Literal literal && literal.value() != null;
        return accumulators.of(
                Reduction.SUM,
                everyRow ? one : Exprs.ifElse(Exprs.isNull(argument), Exprs.literal(0L), one));
    }

    private void checkNumeric() {
        if (!argument.type().is(LogicalTypeFamily.NUMERIC)) {
            throw new ValidationException(
                    String.format(
                            "%s needs a number, but %s is %s.", kind, argument, argument.type()));
        }
    }

    private Expr asResult(Expr sum) {
        return argument.type() instanceof DecimalType ? sum : Exprs.cast(sum, argument.type());
    }

    private Expr sumFromZero(Accumulators accumulators) {
        Expr sum =
                sum(
                        accumulators,
                        part -> Exprs.coalesce(part, Exprs.cast(Exprs.literal(0), part.type())));
        if (accumulators.takeRetractions()) {
            // State has the same columns as for a SUM.
            count(accumulators);
        }
        return asResult(addedToZero(sum));
    }

    /** Flink begins an AVG or SUM0 at 0.0, so neither is ever -0.0. */
    private static Expr addedToZero(Expr sum) {
        return sum.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                ? Exprs.arithmetic(Op.ADD, sum, Exprs.literal(0.0))
                : sum;
    }

    /** The sum, from what {@code read} makes of each of its accumulators. */
    private Expr sum(Accumulators accumulators, UnaryOperator<Expr> read) {
        checkNumeric();
        if (argument.type() instanceof DecimalType decimal) {
            // Two halves, since a 128-bit sum would wrap around where Flink's gives NULL.
            LogicalType half = new DecimalType(DecimalType.MAX_PRECISION, 0);
            return Exprs.call(
                    Op.DECIMAL_JOIN,
                    LogicalTypeMerging.findSumAggType(decimal),
                    read.apply(
                            accumulators.of(
                                    Reduction.SUM, Exprs.call(Op.DECIMAL_HIGH, half, argument))),
                    read.apply(
                            accumulators.of(
                                    Reduction.SUM, Exprs.call(Op.DECIMAL_LOW, half, argument))));
        }
        boolean exact = argument.type().is(LogicalTypeFamily.INTEGER_NUMERIC);
        return read.apply(
                accumulators.of(
                        Reduction.SUM, Exprs.cast(argument, exact ? Exprs.BIGINT : Exprs.DOUBLE)));
    }

    /** Where the count is 0 the sum is NULL, and so is their quotient. */
    private Expr average(Expr sum, Expr count) {
        Expr quotient = Exprs.arithmetic(Op.DIVIDE, addedToZero(sum), count);
        return Exprs.cast(quotient, LogicalTypeMerging.findAvgAggType(argument.type()));
    }

    private Expr extreme(Accumulators accumulators, Reduction reduction, Expr value) {
        return Comparables.decode(
                accumulators.of(reduction, Comparables.encode(value, kind.name())), value.type());
    }
}
