package io.flinkgpu.udf.substrait.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.List;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeMerging;

/** Translates Substrait's {@code floor}, {@code ceil} and {@code round}. */
final class SubstraitRounding {
    /** The limit for the digits of {@code round}. No type has more on either side of its point. */
    private static final int MAX_DIGITS = 350;

    static final List<StandardFunction<Expr>> ALL =
            List.of(
                    new StandardFunction<>("floor, ceil", SubstraitRounding::floorOrCeil),
                    new StandardFunction<>(
                            "round",
                            "`rounding` TIE_AWAY_FROM_ZERO. The digits are constant",
                            SubstraitRounding::round));

    private SubstraitRounding() {}

    private static Expr floorOrCeil(SubstraitCall call) {
        Expr value = call.values(1, LogicalTypeFamily.NUMERIC).get(0);
        LogicalType type =
                value.type() instanceof DecimalType decimal
                        ? new DecimalType(decimal.getPrecision(), 0)
                        : value.type();
        return type.is(LogicalTypeFamily.INTEGER_NUMERIC)
                ? value
                : Exprs.call(call.name().equals("floor") ? Op.FLOOR : Op.CEIL, type, value);
    }

    private static Expr round(SubstraitCall call) {
        call.option("rounding", "TIE_AWAY_FROM_ZERO");
        List<Expr> values = call.values(1, 2);
        LogicalType type = values.get(0).type();
        call.require(
                type.is(LogicalTypeFamily.NUMERIC)
                        && values.stream()
                                .skip(1)
                                .allMatch(
                                        digits ->
                                                digits.type()
                                                        .is(LogicalTypeFamily.INTEGER_NUMERIC)));
        int digits =
                values.size() == 1
                        ? 0
                        : (int)
                                Math.max(
                                        -MAX_DIGITS,
                                        Math.min(
                                                MAX_DIGITS,
                                                call.constant(1, Number.class).longValue()));
        if (type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            // Flink's ROUND fails for NaN and infinity.
            return Exprs.let(
                    values.get(0),
                    value ->
                            new Expr.Case(
                                    NumericCasts.isFinite(value),
                                    Exprs.call(Op.ROUND, type, value, Exprs.literal(digits)),
                                    value));
        }
        // An integer is rounded as a decimal, so that rounding up cannot wrap around.
        Expr exact = Exprs.asDecimal(values.get(0));
        DecimalType decimal = (DecimalType) exact.type();
        Expr rounded =
                Exprs.call(
                        Op.ROUND,
                        LogicalTypeMerging.findRoundDecimalType(
                                        decimal.getPrecision(), decimal.getScale(), digits)
                                .copy(true),
                        exact,
                        Exprs.literal(digits));
        return type instanceof DecimalType
                ? rounded
                : NumericCasts.cast(
                        rounded,
                        call.output()
                                .filter(output -> output.is(LogicalTypeFamily.NUMERIC))
                                .orElse(type),
                        false);
    }
}
