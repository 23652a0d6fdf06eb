package io.flinkgpu.core.expr;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/** Walks and rewrites expressions. */
@Internal
public final class ExprTrees {
    private ExprTrees() {}

    public static List<LogicalType> types(List<Expr> expressions) {
        return expressions.stream().map(Expr::type).toList();
    }

    /** The expression and all those within it. */
    public static List<Expr> nodes(Expr expression) {
        List<Expr> nodes = new ArrayList<>(List.of(expression));
        for (int next = 0; next < nodes.size(); next++) {
            if (nodes.get(next) instanceof Expr.Call call) {
                nodes.addAll(call.arguments());
            } else if (nodes.get(next) instanceof Expr.Case choice) {
                nodes.addAll(List.of(choice.condition(), choice.then(), choice.otherwise()));
            }
        }
        return nodes;
    }

    /** The expression with each column replaced by another expression of its type. */
    public static Expr replaceColumns(Expr expression, Function<Expr.Column, Expr> replacement) {
        if (expression instanceof Expr.Column column) {
            return replacement.apply(column);
        } else if (expression instanceof Expr.Call call) {
            List<Expr> arguments = new ArrayList<>();
            for (Expr argument : call.arguments()) {
                arguments.add(replaceColumns(argument, replacement));
            }
            return new Expr.Call(call.op(), List.copyOf(arguments), call.type());
        } else if (expression instanceof Expr.Case choice) {
            return new Expr.Case(
                    replaceColumns(choice.condition(), replacement),
                    replaceColumns(choice.then(), replacement),
                    replaceColumns(choice.otherwise(), replacement));
        }
        return expression;
    }

    /** An expression over the results of {@code inputs}, as one over what those read. */
    public static Expr inline(Expr expression, List<Expr> inputs) {
        return replaceColumns(
                expression,
                column -> {
                    Expr value = inputs.get(column.path().get(0));
                    for (int index : column.path().subList(1, column.path().size())) {
                        value = Exprs.field(value, index);
                    }
                    return value;
                });
    }
}
