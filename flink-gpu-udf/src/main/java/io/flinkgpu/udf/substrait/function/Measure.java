package io.flinkgpu.udf.substrait.function;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.Aggregate;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * An aggregate function's call.
 *
 * @param arguments what is computed for each row
 * @param over the aggregate of the columns that hold those
 * @param finish the call's result, from that aggregate's
 */
@Internal
public record Measure(
        List<Expr> arguments, Function<Expression[], Aggregate> over, UnaryOperator<Expr> finish) {}
