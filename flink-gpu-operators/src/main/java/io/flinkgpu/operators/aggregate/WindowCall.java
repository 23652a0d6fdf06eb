package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/** What a window can compute of a group's rows. */
@Internal
public sealed interface WindowCall permits AggregateCall, FunctionAggregate {
    /** The call over those of its rows for which the condition is TRUE. */
    WindowCall where(Expr condition);

    /** The calls, if all of them are built in. */
    static Optional<List<AggregateCall>> builtIn(List<? extends WindowCall> calls) {
        return calls.stream().allMatch(AggregateCall.class::isInstance)
                ? Optional.of(calls.stream().map(AggregateCall.class::cast).toList())
                : Optional.empty();
    }
}
