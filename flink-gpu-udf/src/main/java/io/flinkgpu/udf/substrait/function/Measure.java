package io.flinkgpu.udf.substrait.function;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.Aggregate;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * A translated call of an aggregate function, which Substrait calls a measure.
 *
 * @param arguments the expressions to compute for each row before aggregating
 * @param over builds the aggregate from the columns that hold the computed arguments
 * @param finish computes the call's result from the aggregate's
 */
@Internal
public record Measure(
        List<Expr> arguments, Function<Expression[], Aggregate> over, UnaryOperator<Expr> finish) {}
