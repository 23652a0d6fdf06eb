package io.flinkgpu.core.api;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.logical.RowType;

/** A CASE that can take more branches. As it stands, it gives NULL where no condition is TRUE. */
@PublicEvolving
public final class CaseExpression extends Expression {
    private final List<Expression> conditions;
    private final List<Expression> results;

    CaseExpression(List<Expression> conditions, List<Expression> results) {
        super(null, resolver(conditions, results));
        this.conditions = conditions;
        this.results = results;
    }

    public CaseExpression when(Expression condition, Object result) {
        return new CaseExpression(with(conditions, condition), with(results, result));
    }

    public Expression otherwise(Object result) {
        return new Expression(null, resolver(conditions, with(results, result)));
    }

    private static List<Expression> with(List<Expression> expressions, Object last) {
        return Stream.concat(expressions.stream(), Stream.of(of(last))).toList();
    }

    private static Function<RowType, Expr> resolver(
            List<Expression> conditions, List<Expression> results) {
        return input ->
                Exprs.caseOf(
                        conditions.stream()
                                .map(condition -> condition.resolveWithCalls(input))
                                .toList(),
                        results.stream().map(result -> result.resolveWithCalls(input)).toList());
    }
}
