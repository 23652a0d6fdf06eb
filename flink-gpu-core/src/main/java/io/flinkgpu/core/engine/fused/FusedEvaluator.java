package io.flinkgpu.core.engine.fused;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cpu.RowEvaluator;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * {@link Engine#evaluate} by kernel. Plain columns are shared, and all that is computed comes from
 * one {@link Launch}. Nested results are gathered from {@link Candidates}. The rows that the kernel
 * defers are computed on the host, and put in their places.
 */
@Internal
public final class FusedEvaluator {
    private final KernelDevice device;
    private final Engine engine;
    private final LongAdder deferredRows = new LongAdder();

    public FusedEvaluator(KernelDevice device, Engine engine) {
        this.device = device;
        this.engine = engine;
    }

    public long deferredRows() {
        return deferredRows.sum();
    }

    public GpuTable evaluate(GpuTable table, List<Expr> expressions) {
        if (table.rowCount() == 0) {
            return engine.load(HostTable.of(Schemas.of(ExprTrees.types(expressions)), List.of()));
        } else if (expressions.isEmpty()) {
            return engine.select(table, List.of());
        }
        try (Scope scope = new Scope()) {
            GpuTable input = scope.own(engine.load(table));
            // What the kernel computes, and how each result follows from that.
            Map<Expr, Integer> computed = new LinkedHashMap<>();
            List<Function<GpuTable, GpuTable>> columns = new ArrayList<>();
            for (Expr written : expressions) {
                Expr expression =
                        Candidates.withPlainAccess(withoutNeedlessTests(written, input, scope));
                if (expression instanceof Expr.Column column) {
                    columns.add(results -> engine.select(input, List.of(column.path())));
                } else if (Layout.of(expression.type()).isNested()
                        && !expression.is(Op.REGEXP_EXTRACT_ALL)) {
                    columns.add(
                            new Candidates(
                                            engine,
                                            input,
                                            expression,
                                            part -> columnFor(part, computed),
                                            scope)
                                    ::gather);
                } else {
                    List<Integer> path = List.of(columnFor(expression, computed));
                    columns.add(results -> engine.select(results, List.of(path)));
                }
            }
            Launch.Result launched =
                    computed.isEmpty()
                            ? new Launch.Result(input, new BitSet())
                            : Launch.run(device, input, List.copyOf(computed.keySet()), scope);
            GpuTable result =
                    scope.own(
                            engine.zip(
                                    columns.stream()
                                            .map(
                                                    column ->
                                                            scope.own(
                                                                    column.apply(launched.table())))
                                            .toList()));
            return launched.deferred().isEmpty()
                    ? result.retain()
                    : complete(result, input, expressions, launched.deferred());
        }
    }

    /** The place of an expression among those that the kernel computes, which it joins if new. */
    private static int columnFor(Expr expression, Map<Expr, Integer> computed) {
        return computed.computeIfAbsent(expression, added -> computed.size());
    }

    /** A column without NULLs needs no test for them, and may then be shared as it is. */
    private Expr withoutNeedlessTests(Expr expression, GpuTable input, Scope scope) {
        Expr never = Exprs.literal(false);
        return ExprTrees.rewrite(
                expression,
                node -> {
                    List<Expr> children = ExprTrees.children(node);
                    if (node.is(Op.IS_NULL) && children.get(0) instanceof Expr.Column column) {
                        // Listing all columns for each test would be quadratic in a wide table.
                        List<Integer> path = column.path();
                        long nulls =
                                path.size() == 1
                                        ? input.nullCount(path.get(0))
                                        : DeviceColumn.at(device.columns(input, scope), path)
                                                .nullCount();
                        return nulls == 0 ? never : node;
                    } else if (node instanceof Expr.Case choice
                            && choice.condition().equals(never)) {
                        return choice.otherwise();
                    }
                    return node.is(Op.AND) && children.get(0).equals(never) ? never : node;
                });
    }

    private GpuTable complete(
            GpuTable result, GpuTable input, List<Expr> expressions, BitSet deferred) {
        int[] rows = deferred.stream().toArray();
        int[] order = IntStream.range(0, input.rowCount()).toArray();
        for (int index = 0; index < rows.length; index++) {
            order[rows[index]] = order.length + index;
        }
        HostTable computed;
        try (GpuTable arguments = engine.gather(input, rows);
                Resource stage = Stage.HOST.enter()) {
            computed = RowEvaluator.evaluate(arguments.toHost(), expressions);
        }
        try (GpuTable both = engine.concatenate(List.of(result, computed))) {
            deferredRows.add(rows.length);
            return engine.gather(both, order);
        }
    }
}
