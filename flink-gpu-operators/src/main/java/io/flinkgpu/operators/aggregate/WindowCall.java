package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * An aggregate call in a window: a built-in {@link AggregateCall}, or a user-defined {@link
 * FunctionAggregate}.
 */
@Internal
public sealed interface WindowCall permits AggregateCall, FunctionAggregate {
    /** Returns this call, restricted further to the rows for which the condition is TRUE. */
    WindowCall where(Expr condition);

    /** Returns the calls if all of them are built in, and otherwise nothing. */
    static Optional<List<AggregateCall>> builtIn(List<? extends WindowCall> calls) {
        return calls.stream().allMatch(AggregateCall.class::isInstance)
                ? Optional.of(calls.stream().map(AggregateCall.class::cast).toList())
                : Optional.empty();
    }
}
