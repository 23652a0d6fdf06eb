package io.flinkgpu.operators.api;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.operators.aggregate.AggregateCall;
import java.util.Locale;
import org.apache.flink.annotation.PublicEvolving;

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

    /** The number of different values in a window, named like {@code count_distinct_x}. */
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

    private static Aggregate of(AggregateCall.Kind kind, Expression value) {
        return new Aggregate(
                input -> new AggregateCall(kind, value.resolve(input)),
                value.name()
                        .map(name -> kind.name().toLowerCase(Locale.ROOT) + "_" + name)
                        .orElse(null));
    }
}
