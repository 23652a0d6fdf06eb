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
import org.apache.flink.util.FlinkRuntimeException;

/**
 * Evaluates expressions with parts that {@link ExprTrees#needsOperator need an operator}. Each such
 * part is computed for the rows that reach it, and becomes a column. A user's function is called
 * outside the engine's retries, so never twice for a row.
 */
final class Calculation {
    private final Engine engine;
    private final Scope scope;
    private GpuTable table;

    private Calculation(Engine engine, GpuTable table, Scope scope) {
        this.engine = engine;
        this.table = table;
        this.scope = scope;
    }

    /** With this processing time. */
    static GpuTable evaluate(Engine engine, GpuTable table, List<Expr> expressions, long now) {
        return evaluate(
                engine,
                table,
                expressions.stream().map(each -> ExprTrees.atTime(each, now)).toList());
    }

    private static GpuTable evaluate(Engine engine, GpuTable table, List<Expr> expressions) {
        try (Scope scope = new Scope()) {
            Calculation calls = new Calculation(engine, table, scope);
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
        if (!ExprTrees.needsOperator(expression)) {
            return ExprTrees.withChildren(expression, children);
        } else if (expression instanceof Expr.HostCall) {
            // It is NULL in the rows that skip the call.
            children.add(Exprs.literal(true));
        }
        try (GpuTable arguments = engine.evaluate(table, children.stream().map(reached).toList());
                GpuTable result = compute(expression, arguments)) {
            table = scope.own(engine.zip(List.of(table, result)));
        }
        return new Expr.Column(
                List.of(table.schema().getFieldCount() - 1), expression.type(), expression.label());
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

    private GpuTable compute(Expr expression, GpuTable arguments) {
        if (expression instanceof Expr.EachElement each) {
            try (GpuTable before = engine.elements(arguments);
                    GpuTable after = evaluate(engine, before, List.of(each.element()))) {
                return engine.withElements(arguments, after, each.type());
            }
        }
        return expression instanceof Expr.HostCall call
                ? call(call, arguments.toHost())
                : engine.asRows(arguments);
    }

    private static HostTable call(Expr.HostCall call, HostTable rows) {
        int count = call.arguments().size();
        HostColumn wanted = rows.column(count);
        HostTable values = HostTable.of(rows.rowCount(), rows.columns().subList(0, count));
        ColumnBuilder results = new ColumnBuilder(call.type());
        try {
            for (int row = 0; row < rows.rowCount(); row++) {
                results.append(wanted.isNull(row) ? null : call.function().apply(values.row(row)));
            }
        } catch (Exception e) {
            throw new FlinkRuntimeException("Cannot compute " + call + ": " + e, e);
        }
        return HostTable.of(results.build());
    }
}
