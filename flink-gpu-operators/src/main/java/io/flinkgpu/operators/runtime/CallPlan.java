package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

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

    /** For expressions over a table of so many columns, at this processing time. */
    CallPlan(int width, List<Expr> expressions, long now) {
        this.width = width;
        results =
                expressions.stream()
                        .map(each -> isPlain(each) ? each : resolve(ExprTrees.atTime(each, now)))
                        .toList();
    }

    /** Each batch has a plan of its own, and most expressions need no rewriting for it. */
    private static boolean isPlain(Expr expression) {
        return ExprTrees.nodes(expression).stream()
                .noneMatch(node -> ExprTrees.needsOperator(node) || node.is(Op.NOW));
    }

    List<Step> steps() {
        return steps;
    }

    /** Over the table with the steps' columns. */
    List<Expr> results() {
        return results;
    }

    /**
     * A node on its way to being resolved.
     *
     * @param reached makes a value NULL, and uncomputed, in the rows that skip the node
     * @param children those that are resolved
     */
    private record Visit(Expr node, Guard reached, List<Expr> children) {}

    private Expr resolve(Expr expression) {
        Deque<Visit> path =
                new ArrayDeque<>(List.of(new Visit(expression, Guard.NONE, new ArrayList<>())));
        while (true) {
            Visit visit = path.element();
            List<Expr> all = ExprTrees.children(visit.node);
            if (visit.children.size() < all.size()) {
                path.push(
                        new Visit(
                                all.get(visit.children.size()),
                                visit.reached.in(visit.node, visit.children),
                                new ArrayList<>()));
                continue;
            }
            path.pop();
            Expr resolved = resolve(visit.node, visit.children, visit.reached);
            if (path.isEmpty()) {
                return resolved;
            }
            path.element().children.add(resolved);
        }
    }

    private Expr resolve(Expr expression, List<Expr> children, Guard reached) {
        Expr operation = ExprTrees.withChildren(expression, children);
        if (!ExprTrees.needsOperator(expression)) {
            return operation;
        }
        List<Expr> arguments = new ArrayList<>(children.stream().map(reached::apply).toList());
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

    /**
     * Makes a value NULL, and uncomputed, in the rows that skip a place within an expression.
     *
     * @param outer the guard of the parent; null for a place that every row reaches
     * @param first the parent's first child
     * @param child which of the parent's children the place is
     */
    private record Guard(@Nullable Guard outer, Expr parent, Expr first, int child) {
        static final Guard NONE = new Guard(null, TRUE, TRUE, 0);

        /** The guard of the child of a node that follows these. */
        Guard in(Expr node, List<Expr> before) {
            return before.isEmpty() ? this : new Guard(this, node, before.get(0), before.size());
        }

        Expr apply(Expr value) {
            Expr guarded = value;
            for (Guard guard = this; guard.outer != null; guard = guard.outer) {
                guarded = within(guard.parent, guard.first, guard.child, guarded);
            }
            return guarded;
        }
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
        Deque<Place> open = new ArrayDeque<>();
        if (ExprTrees.callsAreDeterministic(predicate)) {
            open.push(new Place(predicate, true, Guard.NONE));
        }
        while (!open.isEmpty()) {
            Place place = open.pop();
            if (place.node instanceof Expr.BatchCall) {
                calls.putIfAbsent(place.node, place.reached.apply(place.node));
            }
            place.pushCertainChildren(open);
        }
        return calls;
    }

    /**
     * A node that is computed for each row that passes a predicate, and may be known to be TRUE.
     */
    private record Place(Expr node, boolean isTrue, Guard reached) {
        /** Leaves the first on top. */
        void pushCertainChildren(Deque<Place> open) {
            boolean conjunction =
                    isTrue
                            && (node.is(Op.AND)
                                    || (node instanceof Expr.Case choice
                                            && choice.otherwise().equals(Exprs.literal(false))));
            boolean mayPassOver =
                    node instanceof Expr.Case
                            || node instanceof Expr.Let
                            || node.is(Op.AND)
                            || node.is(Op.OR);
            List<Expr> children = ExprTrees.children(node);
            int certain = conjunction ? 2 : mayPassOver ? 1 : children.size();
            for (int child = certain - 1; child >= 0; child--) {
                open.push(
                        new Place(
                                children.get(child),
                                conjunction,
                                reached.in(node, children.subList(0, child))));
            }
        }
    }
}
