package io.flinkgpu.operators.api;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.FunctionAggregate;
import io.flinkgpu.operators.over.Over;
import java.util.Locale;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;

/**
 * The aggregate functions, with the types and results of Flink SQL. They ignore NULLs, and all but
 * COUNT give NULL where there is nothing else. Import these statically.
 *
 * <p>Over a column {@code x}, the result is named like {@code sum_x} until {@link Aggregate#as}.
 */
@PublicEvolving
public final class Aggregates {
    private Aggregates() {}

    /** The number of rows, named {@code count}. */
    public static Aggregate count() {
        return new Aggregate(input -> AggregateCall.countRows(), "count");
    }

    public static Aggregate count(Expression value) {
        return of(AggregateCall.Kind.COUNT, value);
    }

    /** The number of different values, named like {@code count_distinct_x}. */
    public static Aggregate countDistinct(Expression value) {
        return new Aggregate(
                input ->
                        new AggregateCall(
                                AggregateCall.Kind.COUNT, value.resolve(input), true, null),
                value.name().map(name -> "count_distinct_" + name).orElse(null));
    }

    /** Integers keep their type, and wrap around. */
    public static Aggregate sum(Expression value) {
        return of(AggregateCall.Kind.SUM, value);
    }

    /** A sum that is 0 where there is nothing to add, for Substrait's {@code sum0}. */
    @Internal
    public static Aggregate sumFromZero(Expression value) {
        return of(AggregateCall.Kind.SUM0, value);
    }

    public static Aggregate min(Expression value) {
        return of(AggregateCall.Kind.MIN, value);
    }

    public static Aggregate max(Expression value) {
        return of(AggregateCall.Kind.MAX, value);
    }

    /** The average of integers is an integer. Multiply by {@code 1.0} for a DOUBLE. */
    public static Aggregate avg(Expression value) {
        return of(AggregateCall.Kind.AVG, value);
    }

    /** The first value to arrive. Not for windows. */
    public static Aggregate firstValue(Expression value) {
        return of(AggregateCall.Kind.FIRST_VALUE, value);
    }

    /** The last value to arrive. Not for windows. */
    public static Aggregate lastValue(Expression value) {
        return of(AggregateCall.Kind.LAST_VALUE, value);
    }

    /** The variance of a population. It is a DOUBLE, as are the next three. */
    public static Aggregate varPop(Expression value) {
        return of(AggregateCall.Kind.VAR_POP, value);
    }

    /** The variance of a sample, which is NULL for one value. */
    public static Aggregate varSamp(Expression value) {
        return of(AggregateCall.Kind.VAR_SAMP, value);
    }

    public static Aggregate stddevPop(Expression value) {
        return of(AggregateCall.Kind.STDDEV_POP, value);
    }

    public static Aggregate stddevSamp(Expression value) {
        return of(AggregateCall.Kind.STDDEV_SAMP, value);
    }

    /**
     * The value of the row so many before the last of an unbounded {@link Frame}, also if that is
     * NULL. It is NULL where there is no such row.
     */
    public static Aggregate lag(Expression value, int offset) {
        if (offset < 0) {
            throw new ValidationException("lag cannot go back by " + offset + " rows.");
        }
        return new Aggregate(
                input ->
                        new Over.Lag(
                                value.resolve(input),
                                offset,
                                Exprs.nullOf(value.resolve(input).type())),
                value.name().map(name -> "lag_" + name).orElse(null));
    }

    /**
     * A user's aggregate, named like the function. It is for windows over inserts, which then keep
     * their rows' arguments until they close.
     */
    public static Aggregate callAggregate(GpuAggregateFunction function, Expression... arguments) {
        DeclaredFunction declared = function.overBatches();
        return new Aggregate(
                input ->
                        new FunctionAggregate(
                                declared,
                                declared.signature()
                                        .bind(NamedColumns.resolve(input, arguments).expressions()),
                                null),
                declared.signature().name());
    }

    private static Aggregate of(AggregateCall.Kind kind, Expression value) {
        return new Aggregate(
                input -> new AggregateCall(kind, value.resolve(input)),
                value.name()
                        .map(name -> kind.name().toLowerCase(Locale.ROOT) + "_" + name)
                        .orElse(null));
    }
}
