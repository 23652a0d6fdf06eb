package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** Filters, and then computes new columns. Processing time is read once a batch. */
@Internal
public final class CalcOperator extends PipelinedOperator {
    private static final long serialVersionUID = 1L;

    private final @Nullable Expr predicate;
    private final List<Expr> outputs;

    /** What the outputs read, and then the predicate. No other column is filtered. */
    private transient List<Expr> beforeFilter;

    private transient List<Expr> afterFilter;

    /** The list may still grow while the job is built. */
    public CalcOperator(JobOptions options, @Nullable Expr predicate, List<Expr> outputs) {
        super(options);
        this.predicate = predicate;
        this.outputs = outputs;
    }

    @Override
    public void open() throws Exception {
        super.open();
        beforeFilter = new ArrayList<>();
        afterFilter = outputs;
        if (predicate != null) {
            Map<Expr, Expr> known = CallPlan.callsBehind(predicate);
            afterFilter = outputs.stream().map(each -> behindFilter(each, known)).toList();
            beforeFilter.add(predicate);
        }
        openFunctions(Stream.concat(beforeFilter.stream(), afterFilter.stream()).toList());
    }

    /** The results of the predicate's calls pass the filter as the columns do. */
    private Expr behindFilter(Expr expression, Map<Expr, Expr> known) {
        return ExprTrees.replace(
                expression,
                node ->
                        node instanceof Expr.Column
                                || (node instanceof Expr.BatchCall && known.containsKey(node)),
                node ->
                        ExprTrees.columnFor(
                                node instanceof Expr.Column ? node : known.getOrDefault(node, node),
                                beforeFilter));
    }

    @Override
    Work begin(GpuTable table) {
        return new FilterAndSelect(table);
    }

    private final class FilterAndSelect implements Work {
        private final long now = getProcessingTimeService().getCurrentProcessingTime();
        private boolean filtered = predicate == null;
        private boolean empty;
        private Calculation current;

        FilterAndSelect(GpuTable table) {
            empty = table.rowCount() == 0;
            current = calculation(table, filtered ? afterFilter : beforeFilter);
        }

        private Calculation calculation(GpuTable table, List<Expr> expressions) {
            return new Calculation(engine(), functions(), table, expressions, now);
        }

        @Override
        public @Nullable CompletableFuture<?> proceed() {
            CompletableFuture<?> awaited = empty ? null : current.proceed();
            if (awaited != null || filtered || empty) {
                return awaited;
            }
            try (GpuTable marked = current.finish();
                    GpuTable kept =
                            engine().filter(
                                            marked,
                                            Exprs.column(
                                                    marked.schema(), beforeFilter.size() - 1))) {
                Calculation next = calculation(kept, afterFilter);
                current.close();
                current = next;
                filtered = true;
                empty = kept.rowCount() == 0;
            }
            return proceed();
        }

        @Override
        public GpuTable finish() {
            return empty ? HostTable.of(0, List.of()) : current.finish();
        }

        @Override
        public void close() {
            current.close();
        }
    }
}
