package io.flinkgpu.sql.planner;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.sql.function.Casts;
import io.flinkgpu.sql.function.LogicFunctions;
import io.flinkgpu.sql.function.SqlCall;
import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexUnknownAs;
import org.apache.calcite.util.Sarg;
import org.apache.flink.calcite.shaded.com.google.common.collect.BoundType;
import org.apache.flink.calcite.shaded.com.google.common.collect.Range;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeMerging;

/**
 * Translates SEARCH, into which the planner turns IN, BETWEEN and other comparisons with constants.
 */
record SearchTranslator<C extends Comparable<C>>(SqlCall call, Sarg<C> sought, LogicalType type) {
    static Expr translate(SqlCall call, RexLiteral constants) {
        SearchTranslator<?> search =
                new SearchTranslator<>(
                        call,
                        (Sarg<?>) requireNonNull(constants.getValueAs(Sarg.class)),
                        RexTranslator.typeOf(constants));
        Expr found = Exprs.let(call.value(0), search::test);
        RexUnknownAs forNull = search.sought.nullAs;
        return forNull == RexUnknownAs.UNKNOWN
                ? found
                : Exprs.coalesce(found, Exprs.literal(forNull == RexUnknownAs.TRUE));
    }

    private Expr test(Expr value) {
        // Flink's IN never matches BYTES, since it compares the arrays by identity.
        call.requireTypes(
                !sought.isAll() && !sought.isNone() && !type.is(LogicalTypeFamily.BINARY_STRING));
        if (sought.isPoints() || sought.isComplementedPoints()) {
            return inList(value);
        }
        return Exprs.balancedLogic(
                Op.OR,
                sought.rangeSet.asRanges().stream().map(range -> within(value, range)).toList());
    }

    /**
     * Tests whether a value is in a list of constants, or is not. Flink uses a hash set of the
     * common type for that, in which -0.0 differs from 0.0.
     */
    private Expr inList(Expr value) {
        LogicalType common =
                LogicalTypeMerging.findCommonType(List.of(call.typeOf(0), type))
                        .orElseThrow(
                                () ->
                                        new UnsupportedOperationException(
                                                "the value and the list have no common type"));
        Casts casts = new Casts(call, false);
        Expr wanted = LogicFunctions.ordered(casts.cast(value, call.typeOf(0), common));
        List<Expr> points =
                (sought.isPoints() ? sought.rangeSet : sought.rangeSet.complement())
                        .asRanges().stream()
                                .map(point -> RexLiterals.of(point.lowerEndpoint(), type))
                                .map(
                                        point ->
                                                LogicFunctions.ordered(
                                                        casts.cast(point, type, common)))
                                .toList();
        Expr any =
                Exprs.let(
                        wanted,
                        same ->
                                Exprs.balancedLogic(
                                        Op.OR,
                                        points.stream()
                                                .map(point -> Exprs.compare(Op.EQUAL, same, point))
                                                .toList()));
        return sought.isPoints() ? any : Exprs.logic(Op.NOT, any);
    }

    private Expr within(Expr value, Range<C> range) {
        List<Expr> bounds = new ArrayList<>();
        if (range.hasLowerBound()) {
            bounds.add(
                    LogicFunctions.compare(
                            call,
                            range.lowerBoundType() == BoundType.OPEN
                                    ? Op.GREATER
                                    : Op.GREATER_OR_EQUAL,
                            value,
                            RexLiterals.of(range.lowerEndpoint(), type)));
        }
        if (range.hasUpperBound()) {
            bounds.add(
                    LogicFunctions.compare(
                            call,
                            range.upperBoundType() == BoundType.OPEN ? Op.LESS : Op.LESS_OR_EQUAL,
                            value,
                            RexLiterals.of(range.upperEndpoint(), type)));
        }
        return Exprs.balancedLogic(Op.AND, bounds);
    }
}
