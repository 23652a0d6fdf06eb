package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.aggregate.VarianceCorrection;
import java.math.BigDecimal;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecCalc;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecExchange;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecExpand;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecMiniBatchAssigner;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecUnion;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWatermarkAssigner;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowTableFunction;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/**
 * Recognizes the formula by which Flink's optimizer replaces a variance: {@code (squares - values *
 * values / count) / divisor}, over some {@link VarianceSums}. A standard deviation is that formula
 * to the POWER of 0.5.
 *
 * @param quotient the whole formula
 */
record VarianceFormula(RexCall quotient, VarianceSums sums, RexNode count, RexNode divisor) {
    /** Matches an expression against the formula, over any of the given sums. */
    static Optional<VarianceFormula> match(RexNode expression, List<VarianceSums> given) {
        if (!(expression instanceof RexCall quotient
                && quotient.isA(SqlKind.DIVIDE)
                && operand(quotient, 0) instanceof RexCall difference
                && difference.isA(SqlKind.MINUS)
                && operand(difference, 1) instanceof RexCall mean
                && mean.isA(SqlKind.DIVIDE)
                && operand(mean, 0) instanceof RexCall product
                && product.isA(SqlKind.TIMES)
                && operand(product, 0).equals(operand(product, 1))
                && uncast(operand(mean, 1)) instanceof RexInputRef count
                && RexTranslator.typeOf(count).is(LogicalTypeFamily.INTEGER_NUMERIC))) {
            return Optional.empty();
        }
        RexNode divisor = uncast(operand(quotient, 1));
        if (!divisor.equals(count)
                && !(divisor.isA(SqlKind.CASE)
                        && RelOptUtil.InputFinder.bits(divisor)
                                .asList()
                                .equals(List.of(count.getIndex())))) {
            return Optional.empty();
        }
        return given.stream()
                .filter(
                        sums ->
                                isColumn(operand(difference, 0), sums.squares())
                                        && isColumn(operand(product, 0), sums.values())
                                        && isSameKind(RexTranslator.typeOf(quotient), sums.type()))
                .findFirst()
                .map(sums -> new VarianceFormula(quotient, sums, count, divisor));
    }

    /** Matches an expression against the square root of the formula, and returns the formula. */
    static Optional<VarianceFormula> matchRoot(RexNode expression, List<VarianceSums> given) {
        return expression instanceof RexCall call
                        && RexTranslator.builtInName(call).equals("POWER")
                        && isConstant(operand(call, 1), 0.5)
                ? match(operand(call, 0), given)
                : Optional.empty();
    }

    VarianceCorrection variance(Function<RexNode, Expr> translation) {
        return sums.variance(translation.apply(count), translation.apply(divisor));
    }

    /** Returns each column x of a node's output for which the column {@code square} is x * x. */
    static Set<Integer> rootsOf(ExecNode<?> node, int square) {
        if (node instanceof StreamExecCalc) {
            return rootsOf(
                    node, ExecNodes.list(node, PlannerMembers.PROJECTION, RexNode.class), square);
        } else if (node instanceof StreamExecExpand) {
            return common(
                    ExecNodes.list(node, PlannerMembers.PROJECTS, List.class).stream()
                            .map(projection -> rootsOf(node, projection, square)));
        }
        boolean passesColumnsOn =
                node instanceof StreamExecExchange
                        || node instanceof StreamExecUnion
                        || node instanceof StreamExecMiniBatchAssigner
                        || node instanceof StreamExecWatermarkAssigner
                        || node instanceof StreamExecWindowTableFunction;
        return passesColumnsOn
                ? common(ExecNodes.inputs(node).stream().map(input -> rootsOf(input, square)))
                : Set.of();
    }

    private static Set<Integer> rootsOf(ExecNode<?> node, List<?> projection, int square) {
        RexNode product = plain((RexNode) projection.get(square));
        Predicate<RexNode> isRoot;
        if (product instanceof RexInputRef passed) {
            Set<Integer> earlier = rootsOf(ExecNodes.input(node), passed.getIndex());
            isRoot =
                    each ->
                            each instanceof RexInputRef column
                                    && earlier.contains(column.getIndex());
        } else if (product instanceof RexCall call
                && call.isA(SqlKind.TIMES)
                && operand(call, 0).equals(operand(call, 1))) {
            isRoot = operand(call, 0)::equals;
        } else {
            return Set.of();
        }
        return IntStream.range(0, projection.size())
                .filter(column -> isRoot.test(plain((RexNode) projection.get(column))))
                .boxed()
                .collect(Collectors.toSet());
    }

    private static Set<Integer> common(Stream<Set<Integer>> sets) {
        return sets.reduce(
                        (one, other) ->
                                one.stream().filter(other::contains).collect(Collectors.toSet()))
                .orElseThrow();
    }

    /**
     * Whether an expression is the sum in this column. In an OVER aggregate, the planner wraps a
     * SUM0 in a CASE that gives NULL for an empty frame.
     */
    private static boolean isColumn(RexNode expression, int index) {
        RexNode sum =
                expression instanceof RexCall choice
                                && choice.isA(SqlKind.CASE)
                                && isGuardedByCount(choice)
                        ? operand(choice, 1)
                        : expression;
        return sum instanceof RexInputRef column && column.getIndex() == index;
    }

    private static boolean isGuardedByCount(RexCall choice) {
        return choice.getOperands().size() == 3
                && RexLiteral.isNullLiteral(operand(choice, 2))
                && operand(choice, 0) instanceof RexCall test
                && test.isA(SqlKind.GREATER_THAN)
                && isConstant(operand(test, 1), 0);
    }

    private static boolean isConstant(RexNode expression, double value) {
        return expression instanceof RexLiteral literal
                && literal.getValue() instanceof BigDecimal number
                && number.doubleValue() == value;
    }

    private static RexNode operand(RexCall call, int index) {
        return plain(call.getOperands().get(index));
    }

    /** Strips the casts that change neither an expression's value nor its kind of arithmetic. */
    private static RexNode plain(RexNode expression) {
        RexNode inner = uncast(expression);
        LogicalType from = RexTranslator.typeOf(inner);
        LogicalType to = RexTranslator.typeOf(expression);
        boolean keepsValue =
                from.getTypeRoot() == to.getTypeRoot()
                        && !(from instanceof DecimalType decimal
                                && decimal.getScale() > ((DecimalType) to).getScale());
        return expression.isA(SqlKind.CAST) && keepsValue ? plain(inner) : expression;
    }

    private static RexNode uncast(RexNode expression) {
        return expression instanceof RexCall call && call.isA(SqlKind.CAST)
                ? call.getOperands().get(0)
                : expression;
    }

    private static boolean isSameKind(LogicalType one, LogicalType other) {
        return one.getTypeRoot() == other.getTypeRoot()
                || (one.is(LogicalTypeFamily.INTEGER_NUMERIC)
                        && other.is(LogicalTypeFamily.INTEGER_NUMERIC));
    }
}
