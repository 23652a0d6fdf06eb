package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Evaluates expressions over one batch by their {@link CallPlan}. It can pause at each call. */
final class Calculation implements Resource {
    private final Engine engine;
    private final OpenFunctions functions;
    private final Iterator<CallPlan.Step> steps;
    private final List<Expr> results;
    private GpuTable table;
    private @Nullable Invocation invocation;

    /** With this processing time. */
    Calculation(
            Engine engine,
            OpenFunctions functions,
            GpuTable table,
            List<Expr> expressions,
            long now) {
        CallPlan plan =
                new CallPlan(
                        table.schema().getFieldCount(),
                        expressions.stream().map(each -> ExprTrees.atTime(each, now)).toList());
        this.engine = engine;
        this.functions = functions;
        this.steps = plan.steps().iterator();
        this.results = plan.results();
        this.table = table.retain();
    }

    /** As {@link PipelinedOperator.Work#proceed}. */
    @Nullable CompletableFuture<?> proceed() {
        if (invocation != null) {
            try (Invocation made = invocation) {
                invocation = null;
                add(made.result());
            }
        }
        while (steps.hasNext()) {
            CallPlan.Step step = steps.next();
            try (GpuTable arguments = engine.evaluate(table, step.arguments())) {
                if (step.operation() instanceof Expr.BatchCall call) {
                    invocation = new Invocation(engine, functions, call, arguments);
                    return invocation.ready();
                }
                add(
                        step.operation() instanceof Expr.EachElement each
                                ? forEach(each, arguments)
                                : engine.asRows(arguments));
            }
        }
        return null;
    }

    /** Makes the remaining calls, and gives a column for each expression. */
    GpuTable finish() {
        while (invocation != null || steps.hasNext()) {
            var unused = proceed();
        }
        return engine.evaluate(table, results);
    }

    private GpuTable forEach(Expr.EachElement each, GpuTable lists) {
        try (GpuTable before = engine.elements(lists);
                Calculation elements =
                        new Calculation(engine, functions, before, List.of(each.element()), 0);
                GpuTable after = elements.finish()) {
            return engine.withElements(lists, after, each.type());
        }
    }

    private void add(GpuTable column) {
        try (column) {
            GpuTable wider = engine.zip(List.of(table, column));
            table.close();
            table = wider;
        }
    }

    @Override
    public void close() {
        if (invocation != null) {
            invocation.close();
        }
        table.close();
    }
}
