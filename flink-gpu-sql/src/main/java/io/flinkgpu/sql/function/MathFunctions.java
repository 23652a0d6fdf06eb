package io.flinkgpu.sql.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.List;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;

/** Translates arithmetic. An interval is an integer: its months or its milliseconds. */
final class MathFunctions {
    static final List<SqlFunction> ALL =
            List.of(
                    new SqlFunction("+, -", "a + b; a - b; -a", MathFunctions::plusOrMinus),
                    new SqlFunction(
                            "*",
                            "a * b",
                            "An interval can be multiplied only by an integer.",
                            call -> arithmetic(call, Op.MULTIPLY)),
                    new SqlFunction("/, /INT", "a / b", call -> arithmetic(call, Op.DIVIDE)),
                    new SqlFunction(
                            "MOD, %", "MOD(a, b); a % b", call -> arithmetic(call, Op.MODULO)),
                    new SqlFunction(
                            "ABS",
                            "ABS(a)",
                            call -> Exprs.call(Op.ABS, call.type(), call.value(0))),
                    new SqlFunction(
                            "HASH_CODE",
                            "HASH_CODE(a)",
                            "The argument must be an integer or a STRING. The planner calls it to"
                                    + " split a DISTINCT.",
                            MathFunctions::hash),
                    new SqlFunction("FLOOR, CEIL", "FLOOR(a); CEIL(a)", MathFunctions::floorOrCeil),
                    new SqlFunction(
                            "ROUND",
                            "ROUND(a [, digits])",
                            "For a DECIMAL, `digits` must be a constant.",
                            MathFunctions::round),
                    new SqlFunction(
                            "POWER",
                            "POWER(a, b); SQRT(a)",
                            call ->
                                    Exprs.call(
                                            Op.POWER,
                                            Exprs.DOUBLE,
                                            asDouble(call, 0),
                                            asDouble(call, 1))),
                    new SqlFunction(
                            "LN, EXP",
                            "LN(a); EXP(a)",
                            call ->
                                    Exprs.call(
                                            Op.valueOf(call.name()),
                                            Exprs.DOUBLE,
                                            asDouble(call, 0))));

    private MathFunctions() {}

    private static Expr plusOrMinus(SqlCall call) {
        boolean plus = call.name().equals("+");
        if (call.operandCount() == 1) {
            return plus ? call.value(0) : Exprs.negate(call.value(0));
        }
        return call.typeOf(0).is(LogicalTypeFamily.DATETIME)
                ? TimeArithmetic.plusOrMinus(call, plus)
                : arithmetic(call, plus ? Op.ADD : Op.SUBTRACT);
    }

    private static Expr arithmetic(SqlCall call, Op op) {
        LogicalType type = call.type();
        List<Expr> operands = List.of(call.value(0), call.value(1));
        LogicalTypeFamily family =
                call.resultType().is(LogicalTypeFamily.INTERVAL)
                        ? LogicalTypeFamily.INTEGER_NUMERIC
                        : type instanceof DecimalType || op == Op.MODULO
                                ? LogicalTypeFamily.EXACT_NUMERIC
                                : LogicalTypeFamily.NUMERIC;
        call.requireTypes(
                type.is(family)
                        && operands.stream().allMatch(operand -> operand.type().is(family)));
        if (type instanceof DecimalType) {
            return Exprs.call(
                    op, type, Exprs.asDecimal(operands.get(0)), Exprs.asDecimal(operands.get(1)));
        }
        // The dividend of MOD is not narrowed to the result type; only the divisor is.
        return op == Op.MODULO
                ? Exprs.call(
                        op,
                        type,
                        Exprs.cast(operands.get(0), Exprs.BIGINT),
                        Exprs.cast(Exprs.cast(operands.get(1), type), Exprs.BIGINT))
                : Exprs.call(
                        op,
                        type,
                        Exprs.cast(operands.get(0), type),
                        Exprs.cast(operands.get(1), type));
    }

    private static Expr floorOrCeil(SqlCall call) {
        if (call.operandCount() == 2) {
            return TimeArithmetic.round(call, call.name().equals("CEIL"));
        }
        Expr value = call.value(0);
        call.requireTypes(value.type().is(LogicalTypeFamily.NUMERIC));
        return value.type().is(LogicalTypeFamily.INTEGER_NUMERIC)
                ? value
                : Exprs.call(Op.valueOf(call.name()), call.type(), value);
    }

    private static Expr round(SqlCall call) {
        Expr digits = call.integer(1, 0);
        if (call.type() instanceof DecimalType) {
            digits = Exprs.literal(call.constant(digits, Integer.class));
        }
        return Exprs.call(Op.ROUND, call.type(), call.value(0), digits);
    }

    private static Expr asDouble(SqlCall call, int index) {
        call.requireTypes(call.typeOf(index).is(LogicalTypeFamily.NUMERIC));
        return Exprs.cast(call.value(index), Exprs.DOUBLE);
    }

    private static Expr hash(SqlCall call) {
        if (call.typeOf(0).is(LogicalTypeRoot.BIGINT)) {
            return Exprs.call(Op.HASH_CODE, Exprs.INT, call.value(0));
        }
        return call.typeOf(0).is(LogicalTypeFamily.CHARACTER_STRING)
                ? Exprs.call(Op.HASH_CODE, Exprs.INT, call.value(0))
                : call.integer(0, 0);
    }
}
