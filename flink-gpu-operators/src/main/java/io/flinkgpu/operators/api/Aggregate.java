package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.aggregate.AggregateCall;
import java.util.Optional;
import java.util.function.Function;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** An aggregate function over a column or an expression. {@link Aggregates} makes them. */
@PublicEvolving
public final class Aggregate {
    private final Function<RowType, AggregateCall> resolver;
    private final @Nullable String name;

    Aggregate(Function<RowType, AggregateCall> resolver, @Nullable String name) {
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
                input -> resolve(input).where(Exprs.condition(condition.resolve(input), "filter")),
                name);
    }

    Optional<String> name() {
        return Optional.ofNullable(name);
    }

    AggregateCall resolve(RowType input) {
        return resolver.apply(input);
    }
}
