package io.flinkgpu.udf.substrait.function;

import static org.apache.flink.table.types.logical.LogicalTypeFamily.APPROXIMATE_NUMERIC;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.INTEGER_NUMERIC;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.NUMERIC;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/**
 * Translates Substrait's arithmetic functions, with the overflow and domain checks that a call's
 * options ask for.
 */
final class SubstraitArithmetic {
    private static final String COMMON_OPTIONS = "`overflow` SILENT, ERROR; `rounding` TIE_TO_EVEN";

    /**
     * The largest exponent for an integer result. With a larger one, even a base of 2 overflows.
     */
    private static final int MAX_EXPONENT = 64;

    static final List<StandardFunction<Expr>> ALL =
            List.of(
                    new StandardFunction<>(
                            "add, subtract",
                            COMMON_OPTIONS
                                    + ". Also of a date or a timestamp and a constant interval,"
                                    + " without a zone",
                            call ->
                                    call.atLeast(1).get(0).type().is(LogicalTypeFamily.DATETIME)
                                            ? SubstraitDateTimes.shift(
                                                    call, call.name().equals("add"))
                                            : binary(
                                                    call,
                                                    call.name().equals("add")
                                                            ? Op.ADD
                                                            : Op.SUBTRACT)),
                    new StandardFunction<>(
                            "multiply", COMMON_OPTIONS, call -> binary(call, Op.MULTIPLY)),
                    new StandardFunction<>(
                            "divide",
                            COMMON_OPTIONS
                                    + "; `on_division_by_zero` IEEE, NULL, ERROR; `on_domain_error`"
                                    + " NAN",
                            SubstraitArithmetic::divide),
                    new StandardFunction<>(
                            "modulus",
                            "Of integers and decimals. `division_type` TRUNCATE, FLOOR;"
                                    + " `on_domain_error` ERROR, NULL; any `overflow`",
                            SubstraitArithmetic::modulus),
                    new StandardFunction<>(
                            "negate, abs",
                            "`overflow` SILENT, ERROR",
                            SubstraitArithmetic::changeSign),
                    new StandardFunction<>("sign", SubstraitArithmetic::sign),
                    new StandardFunction<>(
                            "power",
                            "`overflow` SILENT, ERROR. For a result that is an integer, the"
                                    + " exponent is a constant from 0 to "
                                    + MAX_EXPONENT,
                            SubstraitArithmetic::power),
                    new StandardFunction<>(
                            "sqrt, ln",
                            "`on_domain_error` NAN, NULL, ERROR; `on_log_zero` MINUS_INFINITY, NAN,"
                                    + " ERROR; `rounding` TIE_TO_EVEN",
                            SubstraitArithmetic::sqrtOrLn),
                    new StandardFunction<>(
                            "exp",
                            "`rounding` TIE_TO_EVEN",
                            call -> Exprs.call(Op.EXP, Exprs.DOUBLE, doubleArgument(call))));

    private SubstraitArithmetic() {}

    /**
     * Returns the arguments, cast to a common type that also holds the declared result type. A
     * division of integers that Ibis declares as floating-point thus keeps its fraction.
     */
    private static List<Expr> operands(SubstraitCall call, int count) {
        List<Expr> values = call.values(count, NUMERIC);
        LogicalType type =
                Stream.concat(
                                values.stream().map(Expr::type),
                                call.output().filter(output -> output.is(NUMERIC)).stream())
                        .reduce(NumericCasts::common)
                        .orElseThrow();
        return values.stream()
                .map(
                        value ->
                                type instanceof DecimalType
                                        ? Exprs.asDecimal(value)
                                        : NumericCasts.cast(value, type, false))
                .toList();
    }

    private static boolean checksOverflow(SubstraitCall call) {
        return call.option("overflow", "SILENT", "ERROR").equals("ERROR");
    }

    private static Expr binary(SubstraitCall call, Op op) {
        List<Expr> values = operands(call, 2);
        call.option("rounding", "TIE_TO_EVEN");
        return apply(call, op, values.get(0), values.get(1), checksOverflow(call));
    }

    /**
     * Applies the operation and, if {@code checked}, fails a row that overflows. Floating-point
     * numbers are never checked, since they become infinite instead.
     */
    private static Expr apply(SubstraitCall call, Op op, Expr first, Expr second, boolean checked) {
        if (!checked || first.type().is(APPROXIMATE_NUMERIC)) {
            return Exprs.arithmetic(op, first, second);
        }
        return Exprs.let(
                first,
                left ->
                        Exprs.let(
                                second,
                                right ->
                                        Exprs.let(
                                                Exprs.arithmetic(op, left, right),
                                                result ->
                                                        new Expr.Case(
                                                                overflows(op, left, right, result),
                                                                call.failure(
                                                                        "it overflows "
                                                                                + result.type(),
                                                                        result.type(),
                                                                        left,
                                                                        right),
                                                                result))));
    }

    /**
     * Returns a condition that holds if the operation has overflowed. It is derived from the
     * unchecked result, which has wrapped around for an integer and is NULL for a decimal.
     */
    private static Expr overflows(Op op, Expr left, Expr right, Expr result) {
        LogicalType type = result.type();
        if (type instanceof DecimalType) {
            return Exprs.logic(
                    Op.AND, Exprs.isNull(result), Exprs.noneIsNull(List.of(left, right)));
        }
        return switch (op) {
            case ADD, SUBTRACT ->
                    Exprs.compare(
                            Op.NOT_EQUAL,
                            isNegative(right),
                            Exprs.compare(op == Op.ADD ? Op.LESS : Op.GREATER, result, left));
            case MULTIPLY -> {
                // Wrapping changes the product by at least the type's range, which is far more than
                // the rounding error of the product in DOUBLEs.
                Expr product =
                        Exprs.arithmetic(
                                Op.MULTIPLY,
                                Exprs.cast(left, Exprs.DOUBLE),
                                Exprs.cast(right, Exprs.DOUBLE));
                yield Exprs.compare(
                        Op.GREATER,
                        Exprs.call(
                                Op.ABS,
                                Exprs.DOUBLE,
                                Exprs.arithmetic(
                                        Op.SUBTRACT, product, Exprs.cast(result, Exprs.DOUBLE))),
                        Exprs.literal(-(double) NumericCasts.least(type)));
            }
            default ->
                    Exprs.logic(
                            Op.AND,
                            Exprs.compare(Op.EQUAL, left, Exprs.literal(NumericCasts.least(type))),
                            Exprs.compare(Op.EQUAL, right, Exprs.literal(-1)));
        };
    }

    private static Expr isNegative(Expr value) {
        return SubstraitCasts.compare(Op.LESS, value, Exprs.literal(0));
    }

    private static Expr isZero(Expr value) {
        return SubstraitCasts.compare(Op.EQUAL, value, Exprs.literal(0));
    }

    /**
     * Returns the result, except that where the condition holds it gives what an option's value
     * asks for: a failure for ERROR, or NULL, or NaN. Any other value, such as IEEE, leaves the
     * result unchanged.
     */
    private static Expr withErrorHandling(
            Expr condition,
            String behaviour,
            Expr result,
            SubstraitCall call,
            String cause,
            Expr... arguments) {
        return switch (behaviour) {
            case "ERROR" ->
                    new Expr.Case(condition, call.failure(cause, result.type(), arguments), result);
            case "NULL" -> new Expr.Case(condition, Exprs.nullOf(result.type()), result);
            case "NAN" -> new Expr.Case(condition, Exprs.literal(Double.NaN), result);
            default -> result;
        };
    }

    private static Expr withZeroDivisorHandling(
            SubstraitCall call, List<Expr> values, String onZero, BinaryOperator<Expr> operation) {
        return Exprs.let(
                values.get(0),
                left ->
                        Exprs.let(
                                values.get(1),
                                right ->
                                        withErrorHandling(
                                                Exprs.logic(
                                                        Op.AND,
                                                        isZero(right),
                                                        Exprs.isNotNull(left)),
                                                onZero,
                                                operation.apply(left, right),
                                                call,
                                                "it divides by zero",
                                                left,
                                                right)));
    }

    private static Expr divide(SubstraitCall call) {
        List<Expr> values = operands(call, 2);
        boolean checked = checksOverflow(call);
        boolean floating = values.get(0).type().is(APPROXIMATE_NUMERIC);
        call.option("rounding", "TIE_TO_EVEN");
        // Among integers, only a divisor of zero is outside the domain.
        String onDomainError =
                floating
                        ? call.option("on_domain_error", "NAN")
                        : call.option("on_domain_error", "ERROR", "NULL");
        String onZero =
                floating
                        ? call.option("on_division_by_zero", "IEEE", "NULL", "ERROR")
                        : call.preference("on_division_by_zero", "ERROR", "NULL")
                                .orElse(onDomainError);
        return withZeroDivisorHandling(
                call,
                values,
                onZero,
                (left, right) -> apply(call, Op.DIVIDE, left, right, checked));
    }

    private static Expr modulus(SubstraitCall call) {
        List<Expr> values = operands(call, 2);
        call.require(values.get(0).type().is(LogicalTypeFamily.EXACT_NUMERIC));
        call.option("overflow", "SILENT", "SATURATE", "ERROR");
        boolean floors = call.option("division_type", "TRUNCATE", "FLOOR").equals("FLOOR");
        return withZeroDivisorHandling(
                call,
                values,
                call.option("on_domain_error", "ERROR", "NULL"),
                (left, right) -> {
                    Expr remainder = Exprs.arithmetic(Op.MODULO, left, right);
                    return !floors
                            ? remainder
                            : Exprs.let(
                                    remainder,
                                    rest ->
                                            Exprs.ifElse(
                                                    Exprs.logic(
                                                            Op.AND,
                                                            SubstraitConditions.not(isZero(rest)),
                                                            Exprs.compare(
                                                                    Op.NOT_EQUAL,
                                                                    isNegative(rest),
                                                                    isNegative(right))),
                                                    Exprs.arithmetic(Op.ADD, rest, right),
                                                    rest));
                });
    }

    private static Expr changeSign(SubstraitCall call) {
        Expr operand = operands(call, 1).get(0);
        LogicalType type = operand.type();
        boolean checked = checksOverflow(call) && type.is(INTEGER_NUMERIC);
        return Exprs.let(
                operand,
                value -> {
                    Expr result =
                            call.name().equals("abs")
                                    ? Exprs.call(Op.ABS, type, value)
                                    : Exprs.negate(value);
                    return checked
                            ? withErrorHandling(
                                    Exprs.compare(
                                            Op.EQUAL,
                                            value,
                                            Exprs.literal(NumericCasts.least(type))),
                                    "ERROR",
                                    result,
                                    call,
                                    "it overflows " + type,
                                    value)
                            : result;
                });
    }

    /** Translates {@code sign}. Zero, NaN and NULL are returned unchanged. */
    private static Expr sign(SubstraitCall call) {
        return Exprs.let(
                call.values(1, NUMERIC).get(0),
                value ->
                        Exprs.caseOf(
                                List.of(
                                        isNegative(value),
                                        SubstraitCasts.compare(
                                                Op.GREATER, value, Exprs.literal(0))),
                                SubstraitCasts.toCommonType(
                                        List.of(
                                                Exprs.literal((byte) -1),
                                                Exprs.literal((byte) 1),
                                                value))));
    }

    private static Expr power(SubstraitCall call) {
        List<Expr> values = operands(call, 2);
        boolean checked = checksOverflow(call);
        if (!values.get(0).type().is(INTEGER_NUMERIC)) {
            return Exprs.call(
                    Op.POWER,
                    Exprs.DOUBLE,
                    Exprs.cast(values.get(0), Exprs.DOUBLE),
                    Exprs.cast(values.get(1), Exprs.DOUBLE));
        }
        long exponent = call.constant(1, Number.class).longValue();
        if (exponent < 0 || exponent > MAX_EXPONENT) {
            throw InvalidPlanException.of(
                    "The exponent of an integer is from 0 to %d, but this is %d.",
                    MAX_EXPONENT, exponent);
        }
        return Exprs.let(
                values.get(0),
                base ->
                        exponent == 0
                                ? Exprs.onlyIf(
                                        Exprs.isNotNull(base), NumericCasts.integer(1, base.type()))
                                : power(call, base, exponent, checked));
    }

    private static Expr power(SubstraitCall call, Expr base, long exponent, boolean checked) {
        if (exponent == 1) {
            return base;
        }
        return exponent % 2 == 1
                ? apply(call, Op.MULTIPLY, power(call, base, exponent - 1, checked), base, checked)
                : Exprs.let(
                        power(call, base, exponent / 2, checked),
                        half -> apply(call, Op.MULTIPLY, half, half, checked));
    }

    private static Expr doubleArgument(SubstraitCall call) {
        call.option("rounding", "TIE_TO_EVEN");
        return Exprs.cast(call.values(1, NUMERIC).get(0), Exprs.DOUBLE);
    }

    static Expr root(Expr value) {
        return Exprs.call(Op.POWER, Exprs.DOUBLE, value, Exprs.literal(0.5));
    }

    private static Expr sqrtOrLn(SubstraitCall call) {
        String onDomainError = call.option("on_domain_error", "NAN", "NULL", "ERROR");
        return Exprs.let(
                doubleArgument(call),
                value -> {
                    Expr result =
                            call.name().equals("sqrt")
                                    ? root(value)
                                    : withErrorHandling(
                                            isZero(value),
                                            call.option(
                                                    "on_log_zero",
                                                    "MINUS_INFINITY",
                                                    "NAN",
                                                    "ERROR"),
                                            Exprs.call(Op.LN, Exprs.DOUBLE, value),
                                            call,
                                            "its argument is zero",
                                            value);
                    return withErrorHandling(
                            isNegative(value),
                            onDomainError,
                            result,
                            call,
                            "its argument is negative",
                            value);
                });
    }
}
