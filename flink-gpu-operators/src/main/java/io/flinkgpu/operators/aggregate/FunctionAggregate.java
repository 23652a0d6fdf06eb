package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * A call of a user's aggregate, which needs all of a group's rows at once. Where none of them
 * counts, the result is NULL.
 *
 * @param filter the rows that count; null for all
 */
@Internal
public record FunctionAggregate(
        DeclaredFunction function, List<Expr> arguments, @Nullable Expr filter)
        implements WindowCall, Serializable {
    @Override
    public FunctionAggregate where(Expr condition) {
        return new FunctionAggregate(
                function, arguments, filter == null ? condition : Exprs.onlyIf(filter, condition));
    }
}
