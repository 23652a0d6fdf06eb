package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.Layout;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Evaluates expressions over one batch by their {@link CallPlan}. It can pause at each call.
 *
 * <p>Where it has limits and the results would exceed them, it goes on with the first rows only and
 * leaves the others for {@link #nextPart}. They keep the results of the calls already made, so no
 * function gets a row twice.
 */
final class Calculation implements Resource {
    /** Rows of a table that are put off, and the step that they need next. It owns a reference. */
    private record Part(GpuTable table, int from, int to, int step) {}

    private final Engine engine;
    private final OpenFunctions functions;
    private final @Nullable BatchLimits limits;
    private final List<CallPlan.Step> steps;
    private final List<Expr> results;
    private final Deque<Part> laterParts = new ArrayDeque<>();
    private GpuTable table;
    private int nextStep;
    private @Nullable Invocation invocation;

    /** With this processing time. Without limits, there is just one part. */
    Calculation(
            Engine engine,
            OpenFunctions functions,
            @Nullable BatchLimits limits,
            GpuTable table,
            List<Expr> expressions,
            long now) {
        CallPlan plan = new CallPlan(table.schema().getFieldCount(), expressions, now);
        this.engine = engine;
        this.functions = functions;
        this.limits = limits;
        this.steps = plan.steps();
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
        while (nextStep < steps.size()) {
            CallPlan.Step step = steps.get(nextStep);
            if (nextStep == 0) {
                makeRoomFor(
                        steps.stream().map(each -> Exprs.nullOf(each.operation().type())).toList());
            }
            makeRoomFor(step.arguments());
            try (GpuTable arguments = engine.evaluate(table, step.arguments())) {
                if (step.operation() instanceof Expr.BatchCall call) {
                    Invocation made =
                            new Invocation(engine, functions, call, arguments, bytesOfACall());
                    invocation = made;
                    cutAt(List.of(made.coveredRows(), table.rowCount()));
                    nextStep++;
                    return made.ready();
                }
                nextStep++;
                add(
                        step.operation() instanceof Expr.EachElement each
                                ? forEach(each, arguments)
                                : engine.asRows(arguments));
            }
        }
        return null;
    }

    /** The calls whose results vary in length share the bytes of a batch. */
    private long bytesOfACall() {
        if (limits == null || !hasVaryingLength(steps.get(nextStep))) {
            return Long.MAX_VALUE;
        }
        return limits.maxBytes() / steps.stream().filter(Calculation::hasVaryingLength).count();
    }

    private static boolean hasVaryingLength(CallPlan.Step step) {
        return Layout.of(step.operation().type()).width() == 0;
    }

    /** Puts off the rows for which the expressions would give more than a batch's bytes. */
    private void makeRoomFor(List<Expr> expressions) {
        if (limits == null || table.rowCount() < 2) {
            return;
        }
        RowSize size = RowSize.of(expressions);
        if (limits.tolerates(size.atMost(table), table::sizeInBytes)) {
            return;
        }
        long[] bytes = size.ofEach(engine, table);
        if (limits.tolerates((double) Arrays.stream(bytes).sum(), table::sizeInBytes)) {
            return;
        }
        List<Integer> ends = new ArrayList<>();
        long sum = 0;
        for (int row = 0; row < bytes.length; row++) {
            sum += bytes[row];
            if (sum >= limits.maxBytes() || row == bytes.length - 1) {
                ends.add(row + 1);
                sum = 0;
            }
        }
        cutAt(ends);
    }

    /** Goes on with the rows before the first of these ends. The last is that of the table. */
    private void cutAt(List<Integer> ends) {
        if (ends.get(0) == table.rowCount()) {
            return;
        }
        for (int part = ends.size() - 1; part > 0; part--) {
            laterParts.push(new Part(table.retain(), ends.get(part - 1), ends.get(part), nextStep));
        }
        replaceTable(engine.gather(table, Indexes.range(ends.get(0))));
    }

    boolean hasLaterParts() {
        return !laterParts.isEmpty();
    }

    /** After {@link #finish}, turns to the next of the rows that were put off. */
    void nextPart() {
        Part part = laterParts.pop();
        try (GpuTable whole = part.table()) {
            replaceTable(engine.gather(whole, Indexes.range(part.from(), part.to())));
        }
        nextStep = part.step();
    }

    /** Makes the remaining calls, and gives a column for each expression over the current part. */
    GpuTable finish() {
        while (invocation != null || nextStep < steps.size()) {
            var unused = proceed();
        }
        makeRoomFor(results);
        return engine.evaluate(table, results);
    }

    private GpuTable forEach(Expr.EachElement each, GpuTable lists) {
        try (GpuTable before = engine.elements(lists);
                Calculation elements =
                        new Calculation(
                                engine, functions, null, before, List.of(each.element()), 0);
                GpuTable after = elements.finish()) {
            return engine.withElements(lists, after, each.type());
        }
    }

    private void add(GpuTable column) {
        try (column) {
            replaceTable(engine.zip(List.of(table, column)));
        }
    }

    private void replaceTable(GpuTable next) {
        table.close();
        table = next;
    }

    @Override
    public void close() {
        if (invocation != null) {
            invocation.close();
        }
        laterParts.forEach(part -> part.table().close());
        laterParts.clear();
        table.close();
    }
}
