package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * An aggregate call in a window: a built-in {@link AggregateCall}, or a user-defined {@link
 * UserAggregateCall}.
 */
@Internal
public sealed interface WindowAggregateCall permits AggregateCall, UserAggregateCall {
    /** Returns this call, restricted further to the rows for which the condition is TRUE. */
    WindowAggregateCall where(Expr condition);

    /** Returns the calls if all of them are built in, and otherwise nothing. */
    static Optional<List<AggregateCall>> builtIn(List<? extends WindowAggregateCall> calls) {
        return calls.stream().allMatch(AggregateCall.class::isInstance)
                ? Optional.of(calls.stream().map(AggregateCall.class::cast).toList())
                : Optional.empty();
    }
}
