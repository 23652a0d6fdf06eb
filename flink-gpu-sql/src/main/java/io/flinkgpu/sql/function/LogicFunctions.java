package io.flinkgpu.sql.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.operators.aggregate.Comparables;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.DoubleType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Conditions, and the functions that choose among values. */
@Internal
public final class LogicFunctions {
    private static final Map<String, Op> COMPARISONS =
            Map.of(
                    "=",
                    Op.EQUAL,
                    "<>",
                    Op.NOT_EQUAL,
                    "<",
                    Op.LESS,
                    "<=",
                    Op.LESS_OR_EQUAL,
                    ">",
                    Op.GREATER,
                    ">=",
                    Op.GREATER_OR_EQUAL);

    /** A call on the host within a branch has all earlier conditions tested again. */
    private static final int MAX_BRANCHES = 300;

    static final List<SqlFunction> ALL =
            List.of(
                    new SqlFunction(
                            "=, <>, <, <=, >, >=",
                            "a = b; a <> b; a < b; a <= b; a > b; a >= b; a BETWEEN b AND c; a IN"
                                    + " (b, ...)",
                            "No value is nested.",
                            call -> compare(call, requireNonNull(COMPARISONS.get(call.name())))),
                    new SqlFunction(
                            "AND, OR",
                            "a AND b; a OR b",
                            call ->
                                    Exprs.balanced(
                                            Op.valueOf(call.name()),
                                            IntStream.range(0, call.count())
                                                    .mapToObj(call::value)
                                                    .toList())),
                    new SqlFunction("NOT", "NOT a", call -> not(call.value(0))),
                    new SqlFunction(
                            "IS NULL, IS NOT NULL",
                            "a IS [NOT] NULL",
                            call -> negatedIfNamed(call, Exprs.isNull(call.value(0)))),
                    new SqlFunction(
                            "IS TRUE, IS NOT TRUE",
                            "a IS [NOT] TRUE",
                            call -> negatedIfNamed(call, Exprs.isTrue(call.value(0)))),
                    new SqlFunction(
                            "IS FALSE, IS NOT FALSE",
                            "a IS [NOT] FALSE",
                            call -> negatedIfNamed(call, Exprs.isTrue(not(call.value(0))))),
                    new SqlFunction(
                            "IS DISTINCT FROM, IS NOT DISTINCT FROM",
                            "a IS [NOT] DISTINCT FROM b",
                            "No value is nested.",
                            LogicFunctions::distinct),
                    new SqlFunction(
                            "CASE, IF",
                            "CASE; IF(condition, a, b); NULLIF(a, b)",
                            "At most " + MAX_BRANCHES + " branches.",
                            call -> choice(call, 0)),
                    new SqlFunction(
                            "COALESCE, IFNULL",
                            "COALESCE(a, ...); IFNULL(a, b)",
                            call -> coalesce(call, 0, call.count())),
                    new SqlFunction(
                            "GREATEST, LEAST",
                            "GREATEST(a, ...); LEAST(a, ...)",
                            "No value is nested.",
                            LogicFunctions::extreme));

    private LogicFunctions() {}

    static Expr not(Expr condition) {
        return Exprs.logic(Op.NOT, condition);
    }

    static Expr negatedIfNamed(SqlCall call, Expr condition) {
        return call.name().contains("NOT ") ? not(condition) : condition;
    }

    private static Expr compare(SqlCall call, Op op) {
        return compare(call, op, call.value(0), call.value(1));
    }

    /** As Flink's generated code compares values of two types. */
    public static Expr compare(SqlCall call, Op op, Expr left, Expr right) {
        LogicalType one = left.type();
        LogicalType other = right.type();
        if (one.is(LogicalTypeFamily.NUMERIC) && other.is(LogicalTypeFamily.NUMERIC)) {
            if (!one.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                    && !other.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
                return Exprs.compare(op, left, right);
            } else if (one instanceof DecimalType || other instanceof DecimalType) {
                return Exprs.compare(
                        op,
                        ordered(Exprs.cast(left, Exprs.DOUBLE)),
                        ordered(Exprs.cast(right, Exprs.DOUBLE)));
            }
            LogicalType wider =
                    one instanceof DoubleType || other instanceof DoubleType
                            ? Exprs.DOUBLE
                            : new FloatType();
            return Exprs.compare(op, Exprs.cast(left, wider), Exprs.cast(right, wider));
        } else if (one.is(LogicalTypeFamily.TIMESTAMP)
                && other.is(LogicalTypeFamily.TIMESTAMP)
                && one.getTypeRoot() != other.getTypeRoot()) {
            Casts casts = new Casts(call, false);
            return LogicalTypeChecks.getPrecision(one) > LogicalTypeChecks.getPrecision(other)
                    ? Exprs.compare(op, left, casts.cast(right, other, one))
                    : Exprs.compare(op, casts.cast(left, one, other), right);
        }
        if (one.is(LogicalTypeFamily.DATETIME) && other.equals(Exprs.STRING)) {
            return Exprs.compare(op, left, new Casts(call, false).cast(right, other, one));
        } else if (other.is(LogicalTypeFamily.DATETIME) && one.equals(Exprs.STRING)) {
            return Exprs.compare(op, new Casts(call, false).cast(left, one, other), right);
        }
        call.requireTypes(one.getTypeRoot() == other.getTypeRoot() && !Layout.of(one).isNested());
        return Exprs.compare(op, left, right);
    }

    /** A value that compares as Java's {@code compareTo} does the original. */
    public static Expr ordered(Expr value) {
        return value.type().is(LogicalTypeFamily.APPROXIMATE_NUMERIC)
                ? Comparables.encode(value, "A comparison")
                : value;
    }

    private static Expr distinct(SqlCall call) {
        return negatedIfNamed(
                call,
                not(
                        Exprs.isSame(
                                call.value(0),
                                call.value(1),
                                (left, right) -> compare(call, Op.EQUAL, left, right))));
    }

    private static Expr choice(SqlCall call, int first) {
        if (call.count() / 2 > MAX_BRANCHES) {
            throw new UnsupportedOperationException("it has over " + MAX_BRANCHES + " branches");
        }
        return first == call.count() - 1
                ? call.valueAs(first, call.resultType())
                : new Expr.Case(
                        call.valueAs(first, Exprs.BOOLEAN),
                        call.valueAs(first + 1, call.resultType()),
                        choice(call, first + 2));
    }

    /** Flink passes a string on as it is, whatever the length of the result's type. */
    private static Expr unconverted(SqlCall call, int index) {
        boolean asItIs =
                call.typeOf(index).is(LogicalTypeFamily.CHARACTER_STRING)
                        && call.resultType().is(LogicalTypeFamily.CHARACTER_STRING);
        return asItIs ? call.value(index) : call.valueAs(index, call.resultType());
    }

    /** Of some operands, by halves, so that the kernel's stack stays low for a long list. */
    private static Expr coalesce(SqlCall call, int from, int to) {
        if (to - from == 1) {
            return unconverted(call, from);
        }
        int middle = (from + to) / 2;
        Expr value = coalesce(call, from, middle);
        // A nested value would be computed twice.
        call.requireTypes(
                !Layout.of(value.type()).isNested()
                        || ExprTrees.batchCalls(List.of(value)).isEmpty());
        return Exprs.coalesce(value, coalesce(call, middle, to));
    }

    private static Expr extreme(SqlCall call) {
        call.requireTypes(
                !Layout.of(call.type()).isNested()
                        && !call.type().is(LogicalTypeFamily.BINARY_STRING));
        Op beats = call.name().equals("GREATEST") ? Op.GREATER : Op.LESS;
        Expr best = unconverted(call, 0);
        for (int index = 1; index < call.count(); index++) {
            Expr candidate = unconverted(call, index);
            best =
                    Exprs.let(
                            best,
                            soFar ->
                                    Exprs.let(
                                            candidate,
                                            next ->
                                                    new Expr.Case(
                                                            Exprs.logic(
                                                                    Op.OR,
                                                                    Exprs.isNull(next),
                                                                    Exprs.compare(
                                                                            beats,
                                                                            ordered(next),
                                                                            ordered(soFar))),
                                                            next,
                                                            soFar)));
        }
        return best;
    }
}
