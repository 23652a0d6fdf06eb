package io.flinkgpu.udf.substrait.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/** Translates Substrait's boolean and comparison functions, and those that choose among values. */
final class SubstraitConditions {
    private static final Map<String, Op> COMPARISONS =
            Map.of(
                    "equal",
                    Op.EQUAL,
                    "not_equal",
                    Op.NOT_EQUAL,
                    "lt",
                    Op.LESS,
                    "lte",
                    Op.LESS_OR_EQUAL,
                    "gt",
                    Op.GREATER,
                    "gte",
                    Op.GREATER_OR_EQUAL);

    static final List<StandardFunction<Expr>> ALL =
            List.of(
                    new StandardFunction<>(
                            "and, or",
                            call -> {
                                boolean and = call.name().equals("and");
                                List<Expr> conditions = conditions(call, call.atLeast(0));
                                return conditions.isEmpty()
                                        ? Exprs.literal(and)
                                        : Exprs.balancedLogic(and ? Op.AND : Op.OR, conditions);
                            }),
                    new StandardFunction<>("not", call -> not(call.values(1).get(0))),
                    new StandardFunction<>(
                            "and_not",
                            call ->
                                    Exprs.logic(
                                            Op.AND,
                                            call.values(2).get(0),
                                            not(call.values(2).get(1)))),
                    new StandardFunction<>(
                            "xor", call -> compare(Op.NOT_EQUAL, conditions(call, call.values(2)))),
                    new StandardFunction<>(
                            "equal, not_equal, lt, lte, gt, gte",
                            "No value is nested",
                            call ->
                                    compare(
                                            requireNonNull(COMPARISONS.get(call.name())),
                                            call.values(2))),
                    new StandardFunction<>("between", SubstraitConditions::between),
                    new StandardFunction<>(
                            "is_distinct_from, is_not_distinct_from",
                            call ->
                                    negatedIfNamed(
                                            call,
                                            not(
                                                    Exprs.isNotDistinctFrom(
                                                            call.values(2).get(0),
                                                            call.values(2).get(1),
                                                            (left, right) ->
                                                                    SubstraitCasts.compare(
                                                                            Op.EQUAL, left,
                                                                            right))))),
                    new StandardFunction<>(
                            "is_null, is_not_null",
                            call -> negatedIfNamed(call, Exprs.isNull(call.values(1).get(0)))),
                    new StandardFunction<>(
                            "is_true, is_not_true",
                            call ->
                                    negatedIfNamed(
                                            call,
                                            Exprs.isTrue(conditions(call, call.values(1)).get(0)))),
                    new StandardFunction<>(
                            "is_false, is_not_false",
                            call -> negatedIfNamed(call, Exprs.isTrue(not(call.values(1).get(0))))),
                    new StandardFunction<>(
                            "is_nan, is_finite, is_infinite", SubstraitConditions::classify),
                    new StandardFunction<>(
                            "nullif",
                            call ->
                                    Exprs.let(
                                            call.values(2).get(0),
                                            value ->
                                                    new Expr.Case(
                                                            SubstraitCasts.compare(
                                                                    Op.EQUAL,
                                                                    value,
                                                                    call.values(2).get(1)),
                                                            Exprs.nullOf(value.type()),
                                                            value))),
                    new StandardFunction<>(
                            "coalesce",
                            call ->
                                    reduceBalanced(
                                            SubstraitCasts.toCommonType(call.atLeast(1)),
                                            Exprs::coalesce)),
                    new StandardFunction<>(
                            "least, greatest",
                            call ->
                                    reduceBalanced(
                                            SubstraitCasts.toCommonType(call.atLeast(1)),
                                            (one, other) ->
                                                    extreme(
                                                            one,
                                                            other,
                                                            call.name().equals("least")
                                                                    ? Op.LESS
                                                                    : Op.GREATER))));

    private SubstraitConditions() {}

    static Expr not(Expr condition) {
        return Exprs.logic(Op.NOT, condition);
    }

    private static List<Expr> conditions(SubstraitCall call, List<Expr> values) {
        values.forEach(value -> Exprs.requireBoolean(value, call.name()));
        return values;
    }

    private static Expr negatedIfNamed(SubstraitCall call, Expr condition) {
        return call.name().contains("_not_") ? not(condition) : condition;
    }

    private static Expr compare(Op op, List<Expr> pair) {
        return SubstraitCasts.compare(op, pair.get(0), pair.get(1));
    }

    /** Translates {@code between}. Unlike SQL's BETWEEN, it is NULL if any argument is NULL. */
    private static Expr between(SubstraitCall call) {
        List<Expr> values = call.values(3);
        return Exprs.let(
                values.get(0),
                value ->
                        extreme(
                                SubstraitCasts.compare(Op.GREATER_OR_EQUAL, value, values.get(1)),
                                SubstraitCasts.compare(Op.LESS_OR_EQUAL, value, values.get(2)),
                                Op.LESS));
    }

    private static Expr classify(SubstraitCall call) {
        return Exprs.let(
                Exprs.cast(call.values(1, LogicalTypeFamily.NUMERIC).get(0), Exprs.DOUBLE),
                value ->
                        switch (call.name()) {
                            case "is_nan" -> Exprs.compare(Op.NOT_EQUAL, value, value);
                            case "is_finite" -> NumericCasts.isFinite(value);
                            default ->
                                    Exprs.compare(
                                            Op.EQUAL,
                                            Exprs.call(Op.ABS, Exprs.DOUBLE, value),
                                            Exprs.literal(Double.POSITIVE_INFINITY));
                        });
    }

    /** Combines the values pairwise in a balanced tree, which stays shallow for a long list. */
    private static Expr reduceBalanced(List<Expr> values, BinaryOperator<Expr> pair) {
        int middle = values.size() / 2;
        return middle == 0
                ? values.get(0)
                : pair.apply(
                        reduceBalanced(values.subList(0, middle), pair),
                        reduceBalanced(values.subList(middle, values.size()), pair));
    }

    /** Returns the lesser or the greater of two values, or NULL if either is NULL. */
    private static Expr extreme(Expr first, Expr second, Op comparison) {
        return Exprs.let(
                first,
                one ->
                        Exprs.let(
                                second,
                                other ->
                                        new Expr.Case(
                                                Exprs.logic(
                                                        Op.OR,
                                                        Exprs.isNull(other),
                                                        Exprs.compare(comparison, other, one)),
                                                other,
                                                one)));
    }
}
