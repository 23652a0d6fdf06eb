package io.flinkgpu.core.expr;

import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Objects;

/**
 * Equality, text and serialization of the expressions that have children. What Java generates for a
 * record recurses, and a chain of some hundred operators would overflow the stack.
 */
final class DeepExprs {
    /** Takes the place of each child in a serialized node. */
    private static final Expr BLANK = Exprs.nullOf(Exprs.INT);

    private DeepExprs() {}

    static boolean equal(Expr one, Object object) {
        if (!(object instanceof Expr other) || one.getClass() != other.getClass()) {
            return false;
        }
        List<Expr> pairs = new ArrayList<>(List.of(one, other));
        while (!pairs.isEmpty()) {
            Expr right = pairs.remove(pairs.size() - 1);
            Expr left = pairs.remove(pairs.size() - 1);
            List<Expr> these = ExprTrees.children(left);
            List<Expr> those = ExprTrees.children(right);
            if (left.getClass() != right.getClass()
                    || these.size() != those.size()
                    || !ownFields(left).equals(ownFields(right))) {
                return false;
            }
            for (int child = 0; child < these.size(); child++) {
                pairs.add(these.get(child));
                pairs.add(those.get(child));
            }
        }
        return true;
    }

    static int hash(Expr expression) {
        return Trees.<Expr, Integer>fold(
                expression,
                ExprTrees::children,
                (node, hashes) -> Objects.hash(ownFields(node), hashes));
    }

    /** All that tells a node from another of its class, but for its children. */
    private static Object ownFields(Expr node) {
        if (node instanceof Expr.Call call) {
            return List.of(call.op(), call.type());
        } else if (node instanceof Expr.BatchCall call) {
            return List.of(call.function(), call.id(), call.type(), call.label());
        } else if (node instanceof Expr.EachElement each) {
            return List.of(each.element(), each.type());
        } else if (node instanceof Expr.Let let) {
            return let.variable();
        }
        return node instanceof Expr.Case ? List.of() : node;
    }

    /** The expression as SQL would spell it, up to so many characters. */
    static String text(Expr expression, int limit) {
        StringBuilder text = new StringBuilder();
        Deque<Object> rest = new ArrayDeque<>(List.of(expression));
        while (!rest.isEmpty() && text.length() < limit) {
            List<?> parts = partsOf(rest.peek());
            Object next = rest.pop();
            if (parts.isEmpty()) {
                text.append(next);
            }
            for (int part = parts.size() - 1; part >= 0; part--) {
                rest.push(parts.get(part));
            }
        }
        return text.substring(0, Math.min(limit, text.length()));
    }

    /** Empty for what gives its own text. */
    private static List<?> partsOf(Object part) {
        if (part instanceof Expr.Call call) {
            return call.op().spell(call.arguments(), call.type());
        } else if (part instanceof Expr.Case choice) {
            return List.of(
                    "CASE WHEN ",
                    choice.condition(),
                    " THEN ",
                    choice.then(),
                    " ELSE ",
                    choice.otherwise(),
                    " END");
        }
        return part instanceof Expr.Let let ? List.of(let.body()) : List.of();
    }

    /** What is serialized in an expression's place: itself, unless its children have children. */
    static Object serialForm(Expr expression) {
        if (ExprTrees.children(expression).stream().allMatch(ExprTrees::isTrivial)) {
            return expression;
        }
        return new Flattened(
                ExprTrees.nodes(expression).stream()
                        .map(
                                node ->
                                        ExprTrees.withChildren(
                                                node,
                                                Collections.nCopies(
                                                        ExprTrees.children(node).size(), BLANK)))
                        .toList());
    }

    /** The {@link ExprTrees#nodes} of an expression, level by level and with blank children. */
    private record Flattened(List<Expr> nodes) implements Serializable {
        Object readResolve() {
            List<Expr> built = new ArrayList<>(nodes);
            int end = built.size();
            for (int index = end - 1; index >= 0; index--) {
                int first = end - ExprTrees.children(built.get(index)).size();
                built.set(
                        index, ExprTrees.withChildren(built.get(index), built.subList(first, end)));
                end = first;
            }
            return built.get(0);
        }
    }
}
