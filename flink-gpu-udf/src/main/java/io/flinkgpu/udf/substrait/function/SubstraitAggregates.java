package io.flinkgpu.udf.substrait.function;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.api.Aggregate;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/** Translates Substrait's aggregate functions. */
final class SubstraitAggregates {
    static final List<StandardFunction<Measure>> ALL =
            List.of(
                    new StandardFunction<>("count", "Any `overflow`", SubstraitAggregates::count),
                    new StandardFunction<>(
                            "approx_count_distinct",
                            "It is exact",
                            call -> of(call.values(1).get(0), Aggregates::countDistinct)),
                    new StandardFunction<>(
                            "sum, sum0, avg",
                            "`overflow` SILENT",
                            SubstraitAggregates::sumOrAverage),
                    new StandardFunction<>(
                            "min, max",
                            call ->
                                    of(
                                            nonNestedArgument(call),
                                            call.name().equals("min")
                                                    ? Aggregates::min
                                                    : Aggregates::max)),
                    new StandardFunction<>(
                            "any_value",
                            "`ignore_nulls` TRUE. Returns the smallest value",
                            call -> {
                                call.option("ignore_nulls", "TRUE");
                                return of(nonNestedArgument(call), Aggregates::min);
                            }),
                    new StandardFunction<>(
                            "bool_and, bool_or",
                            call ->
                                    of(
                                            Exprs.requireBoolean(
                                                    nonNestedArgument(call), call.name()),
                                            call.name().equals("bool_and")
                                                    ? Aggregates::min
                                                    : Aggregates::max)),
                    new StandardFunction<>(
                            "variance, std_dev",
                            "The plan must give the `distribution`. `rounding` TIE_TO_EVEN",
                            SubstraitAggregates::varianceOrStdDev));

    private SubstraitAggregates() {}

    private static Measure of(Expr argument, Function<Expression, Aggregate> aggregate) {
        return of(argument, aggregate, UnaryOperator.identity());
    }

    private static Measure of(
            Expr argument, Function<Expression, Aggregate> aggregate, UnaryOperator<Expr> finish) {
        return new Measure(List.of(argument), columns -> aggregate.apply(columns[0]), finish);
    }

    private static Expr nonNestedArgument(SubstraitCall call) {
        Expr value = call.values(1).get(0);
        call.require(value.type().getChildren().isEmpty());
        return value;
    }

    /**
     * Translates {@code count}. It accepts any overflow option, since no count exceeds a BIGINT.
     */
    private static Measure count(SubstraitCall call) {
        call.option("overflow", "SILENT", "SATURATE", "ERROR");
        List<Expr> values = call.values(0, 1);
        return of(values.isEmpty() ? Exprs.literal(1) : values.get(0), Aggregates::count);
    }

    /**
     * Translates {@code sum}, {@code sum0} and {@code avg}. Integers are added as BIGINTs, unless
     * the plan declares a floating-point or a decimal result.
     */
    private static Measure sumOrAverage(SubstraitCall call) {
        call.option("overflow", "SILENT");
        Expr value = call.values(1, LogicalTypeFamily.NUMERIC).get(0);
        LogicalType declared = call.output().orElse(value.type());
        Expr argument =
                value.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                                || declared.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                        ? Exprs.cast(value, Exprs.DOUBLE)
                        : value.type() instanceof DecimalType || declared instanceof DecimalType
                                ? Exprs.asDecimal(value)
                                : Exprs.cast(value, Exprs.BIGINT);
        return of(
                argument,
                switch (call.name()) {
                    case "avg" -> Aggregates::avg;
                    case "sum0" -> Aggregates::sumFromZero;
                    default -> Aggregates::sum;
                });
    }

    private static Measure varianceOrStdDev(SubstraitCall call) {
        call.option("rounding", "TIE_TO_EVEN");
        Expr value = call.values(1, LogicalTypeFamily.NUMERIC).get(0);
        String distribution =
                call.keyword(Set.of("SAMPLE", "POPULATION"))
                        .or(() -> call.preference("distribution", "SAMPLE", "POPULATION"))
                        .orElseThrow(
                                () ->
                                        InvalidPlanException.of(
                                                "`%s` does not say whether its distribution is"
                                                        + " SAMPLE or POPULATION.",
                                                call.name()));
        return of(
                value,
                distribution.equals("SAMPLE") ? Aggregates::varSamp : Aggregates::varPop,
                variance ->
                        call.name().equals("variance")
                                ? variance
                                : SubstraitArithmetic.root(variance));
    }
}
