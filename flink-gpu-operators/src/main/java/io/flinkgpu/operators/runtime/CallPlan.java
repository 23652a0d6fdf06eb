package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * Takes the parts that {@link ExprTrees#needsOperator need an operator} out of expressions. Each
 * becomes a step, which adds a column to the table. A step is computed only for the rows that reach
 * it, and equal ones are computed once.
 */
final class CallPlan {
    /**
     * @param arguments NULL, and uncomputed, in the rows that skip the operation. If there can be
     *     such rows, a call has one more, which is TRUE in the others.
     */
    record Step(Expr operation, List<Expr> arguments) {}

    private static final Expr TRUE = Exprs.literal(true);

    private final int width;
    private final List<Step> steps = new ArrayList<>();
    private final List<Expr> results;

    /** For expressions over a table of so many columns. */
    CallPlan(int width, List<Expr> expressions) {
        this.width = width;
        results =
                expressions.stream().map(each -> resolve(each, UnaryOperator.identity())).toList();
    }

    List<Step> steps() {
        return steps;
    }

    /** Over the table with the steps' columns. */
    List<Expr> results() {
        return results;
    }

    /** {@code reached} makes a value NULL, and uncomputed, in the rows that skip the expression. */
    private Expr resolve(Expr expression, UnaryOperator<Expr> reached) {
        List<Expr> children = new ArrayList<>();
        for (Expr child : ExprTrees.children(expression)) {
            children.add(resolve(child, reachedIn(expression, children, reached)));
        }
        Expr operation = ExprTrees.withChildren(expression, children);
        if (!ExprTrees.needsOperator(expression)) {
            return operation;
        }
        List<Expr> arguments = new ArrayList<>(children.stream().map(reached).toList());
        if (expression instanceof Expr.BatchCall && !reached.apply(TRUE).equals(TRUE)) {
            arguments.add(reached.apply(TRUE));
        }
        Step step = new Step(operation, arguments);
        int index =
                expression instanceof Expr.BatchCall call && !call.function().isDeterministic()
                        ? -1
                        : Math.max(
                                steps.indexOf(step), steps.indexOf(new Step(operation, children)));
        if (index < 0) {
            index = steps.size();
            steps.add(step);
        }
        return Exprs.columnHolding(width + index, expression);
    }

    /** The same for the child of an expression that follows these. */
    private static UnaryOperator<Expr> reachedIn(
            Expr parent, List<Expr> before, UnaryOperator<Expr> reached) {
        int child = before.size();
        return child == 0
                ? reached
                : value -> reached.apply(within(parent, before.get(0), child, value));
    }

    /** A value in the place of a later child, given the first. */
    private static Expr within(Expr parent, Expr first, int child, Expr value) {
        Expr nothing = Exprs.nullOf(value.type());
        if (parent instanceof Expr.Let let) {
            return ExprTrees.rewrite(value, node -> node.equals(let.variable()) ? first : node);
        } else if (parent instanceof Expr.Case && child == 1) {
            return new Expr.Case(first, value, nothing);
        } else if (parent instanceof Expr.Case || parent.is(Op.OR)) {
            return new Expr.Case(first, nothing, value);
        }
        return parent.is(Op.AND)
                ? new Expr.Case(Exprs.logic(Op.NOT, first), nothing, value)
                : value;
    }

    /**
     * The calls that a predicate has made for each row that passes it. Beside the predicate in a
     * plan, the expression that a call maps to gives its result without another step.
     */
    static Map<Expr, Expr> callsBehind(Expr predicate) {
        Map<Expr, Expr> calls = new HashMap<>();
        if (ExprTrees.callsAreDeterministic(predicate)) {
            findCalls(predicate, true, UnaryOperator.identity(), calls);
        }
        return calls;
    }

    private static void findCalls(
            Expr expression, boolean isTrue, UnaryOperator<Expr> reached, Map<Expr, Expr> calls) {
        if (expression instanceof Expr.BatchCall) {
            calls.putIfAbsent(expression, reached.apply(expression));
        }
        boolean conjunction =
                isTrue
                        && (expression.is(Op.AND)
                                || (expression instanceof Expr.Case choice
                                        && choice.otherwise().equals(Exprs.literal(false))));
        boolean mayPassOver =
                expression instanceof Expr.Case
                        || expression instanceof Expr.Let
                        || expression.is(Op.AND)
                        || expression.is(Op.OR);
        List<Expr> children = ExprTrees.children(expression);
        int certain = conjunction ? 2 : mayPassOver ? 1 : children.size();
        for (int child = 0; child < certain; child++) {
            findCalls(
                    children.get(child),
                    conjunction,
                    reachedIn(expression, children.subList(0, child), reached),
                    calls);
        }
    }
}
