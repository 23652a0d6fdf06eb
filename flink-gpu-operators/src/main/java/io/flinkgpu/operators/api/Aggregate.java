package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.FunctionAggregate;
import io.flinkgpu.operators.aggregate.WindowCall;
import io.flinkgpu.operators.over.Over;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** An aggregate function over a column or an expression. {@link Aggregates} makes them. */
@PublicEvolving
public final class Aggregate {
    /** Gives an {@link Over.Lag} or a {@link WindowCall}. */
    private final Function<RowType, ?> resolver;

    private final @Nullable String name;

    Aggregate(Function<RowType, ?> resolver, @Nullable String name) {
        this.resolver = resolver;
        this.name = name;
    }

    /** Names the result. */
    public Aggregate as(String name) {
        return new Aggregate(resolver, requireNonNull(name));
    }

    /** The aggregate of only those rows for which the condition is TRUE, as SQL's FILTER. */
    public Aggregate filter(Expression condition) {
        requireNonNull(condition);
        return new Aggregate(
                input ->
                        resolveInWindow(input)
                                .where(Exprs.condition(condition.resolve(input), "filter")),
                name);
    }

    /** The aggregate of each different value once, as SQL's DISTINCT. */
    public Aggregate distinct() {
        return new Aggregate(
                input -> {
                    AggregateCall call = resolve(input);
                    if (call.kind().isOrdered()) {
                        throw new ValidationException(
                                "There is no " + call.kind() + " of distinct values.");
                    }
                    return new AggregateCall(
                            call.kind(), call.argument(), !call.kind().picks(), call.filter());
                },
                name);
    }

    /** The names of some results, of which the first is at this position among the columns. */
    static List<String> names(int position, Aggregate... aggregates) {
        return IntStream.range(0, aggregates.length)
                .mapToObj(index -> NamedColumns.nameAt(position + index, aggregates[index].name()))
                .toList();
    }

    Optional<String> name() {
        return Optional.ofNullable(name);
    }

    /** An aggregate of any kind, or a lag. */
    Object resolveAny(RowType input) {
        return resolver.apply(input);
    }

    Over.Call resolveOver(RowType input) {
        return resolver.apply(input) instanceof Over.Lag lag
                ? lag
                : new Over.Aggregate(resolve(input));
    }

    WindowCall resolveInWindow(RowType input) {
        if (resolver.apply(input) instanceof WindowCall call) {
            return call;
        }
        throw new ValidationException(
                "lag is only for over(...), and takes neither filter nor distinct.");
    }

    AggregateCall resolve(RowType input) {
        WindowCall call = resolveInWindow(input);
        if (call instanceof FunctionAggregate own) {
            throw new ValidationException(
                    String.format(
                            "Function %s is only for a window's aggregate(...), and takes no"
                                    + " distinct.",
                            own.function().signature().name()));
        }
        return (AggregateCall) call;
    }
}
