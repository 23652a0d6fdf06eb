package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.flink.util.FlinkRuntimeException;

/**
 * Evaluates expressions that may have an {@link Expr.HostCall}. Each call's arguments come from the
 * engine, and its results become a column. It is made only for the rows that reach it, and outside
 * the engine's retries, so never twice.
 */
final class HostCalls {
    private final Engine engine;
    private final Scope scope;
    private GpuTable table;

    private HostCalls(Engine engine, GpuTable table, Scope scope) {
        this.engine = engine;
        this.table = table;
        this.scope = scope;
    }

    static GpuTable evaluate(Engine engine, GpuTable table, List<Expr> expressions) {
        try (Scope scope = new Scope()) {
            HostCalls calls = new HostCalls(engine, table, scope);
            List<Expr> plain =
                    expressions.stream()
                            .map(each -> calls.resolve(each, UnaryOperator.identity()))
                            .toList();
            return engine.evaluate(calls.table, plain);
        }
    }

    /** {@code reached} makes a value NULL, and uncomputed, in the rows that skip the expression. */
    private Expr resolve(Expr expression, UnaryOperator<Expr> reached) {
        List<Expr> children = new ArrayList<>();
        for (Expr child : ExprTrees.children(expression)) {
            int index = children.size();
            children.add(
                    resolve(
                            child,
                            index == 0
                                    ? reached
                                    : value ->
                                            reached.apply(
                                                    within(
                                                            expression,
                                                            children.get(0),
                                                            index,
                                                            value))));
        }
        return expression instanceof Expr.HostCall call
                ? call(call, children, reached)
                : ExprTrees.withChildren(expression, children);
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

    private Expr call(Expr.HostCall call, List<Expr> arguments, UnaryOperator<Expr> reached) {
        HostTable rows;
        try (GpuTable values =
                engine.evaluate(
                        table,
                        Stream.concat(arguments.stream(), Stream.of(Exprs.literal(true)))
                                .map(reached)
                                .toList())) {
            rows = values.toHost();
        }
        HostColumn wanted = rows.column(arguments.size());
        HostTable values =
                HostTable.of(rows.rowCount(), rows.columns().subList(0, arguments.size()));
        ColumnBuilder results = new ColumnBuilder(call.type());
        try {
            for (int row = 0; row < rows.rowCount(); row++) {
                results.append(wanted.isNull(row) ? null : call.function().apply(values.row(row)));
            }
        } catch (Exception e) {
            throw new FlinkRuntimeException("Cannot compute " + call + ": " + e, e);
        }
        table = scope.own(engine.zip(List.of(table, HostTable.of(results.build()))));
        return new Expr.Column(
                List.of(table.schema().getFieldCount() - 1), call.type(), call.label());
    }
}
