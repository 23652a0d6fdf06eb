package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Filters each batch and then computes new columns, like Flink's Calc. The expressions may call
 * users' functions. Processing time is read once for each batch.
 */
@Internal
public final class CalcOperator extends PipelinedOperator {
    private static final long serialVersionUID = 1L;

    private final @Nullable Expr predicate;
    private final List<Expr> outputs;

    /**
     * The expressions that are evaluated before the filter: the values that the outputs read,
     * followed by the predicate. No other column is filtered.
     */
    private transient List<Expr> beforeFilter;

    /** The outputs, rewritten over the filtered columns of {@link #beforeFilter}. */
    private transient List<Expr> afterFilter;

    /**
     * Creates the operator.
     *
     * @param predicate the filter; null to keep all rows
     * @param outputs the output columns. The list is not copied, since it grows while the job is
     *     built, as later steps turn out to read further columns.
     */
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
            Map<Expr, Expr> predicateCalls = CallPlan.callsMadeBy(predicate);
            afterFilter = outputs.stream().map(each -> behindFilter(each, predicateCalls)).toList();
            beforeFilter.add(predicate);
        }
        openFunctions(Stream.concat(beforeFilter.stream(), afterFilter.stream()).toList());
    }

    /**
     * Rewrites an output over the filtered columns, and adds what it reads to {@link
     * #beforeFilter}. The result of a call that the predicate has already made is filtered like a
     * column, so the call is not repeated.
     */
    private Expr behindFilter(Expr expression, Map<Expr, Expr> predicateCalls) {
        return ExprTrees.replace(
                expression,
                node ->
                        node instanceof Expr.Column
                                || (node instanceof Expr.BatchCall
                                        && predicateCalls.containsKey(node)),
                node ->
                        ExprTrees.columnFor(
                                node instanceof Expr.Column
                                        ? node
                                        : predicateCalls.getOrDefault(node, node),
                                beforeFilter));
    }

    @Override
    BatchWork begin(GpuTable table) {
        return new FilterAndSelect(table);
    }

    private final class FilterAndSelect implements BatchWork {
        private final long now = getProcessingTimeService().getCurrentProcessingTime();

        /** Evaluates the predicate; null if there is none, and once all rows are filtered. */
        private @Nullable PendingEvaluation filter;

        /**
         * Evaluates the outputs for the rows of the current part that have passed the filter; null
         * while there are none.
         */
        private @Nullable PendingEvaluation select;

        private boolean filtering;

        FilterAndSelect(GpuTable table) {
            if (predicate == null) {
                select = evaluationOf(table, afterFilter);
            } else {
                filter = evaluationOf(table, beforeFilter);
                filtering = true;
            }
        }

        private @Nullable PendingEvaluation evaluationOf(GpuTable table, List<Expr> expressions) {
            return table.rowCount() == 0
                    ? null
                    : new PendingEvaluation(
                            engine(), functions(), limits(), table, expressions, now);
        }

        @Override
        public @Nullable CompletableFuture<?> proceed() {
            if (filter != null && filtering) {
                CompletableFuture<?> awaited = filter.proceed();
                if (awaited != null) {
                    return awaited;
                }
                try (GpuTable marked = filter.finish();
                        GpuTable kept =
                                engine().filter(
                                                marked,
                                                Exprs.column(
                                                        marked.schema(),
                                                        beforeFilter.size() - 1))) {
                    select = evaluationOf(kept, afterFilter);
                }
                filtering = false;
                if (!filter.hasLaterParts()) {
                    filter.close();
                    filter = null;
                }
            }
            return select == null ? null : select.proceed();
        }

        @Override
        public GpuTable finish() {
            return select == null ? HostTable.of(0, List.of()) : select.finish();
        }

        @Override
        public boolean hasLaterParts() {
            return (select != null && select.hasLaterParts())
                    || (filter != null && filter.hasLaterParts());
        }

        @Override
        public void nextPart() {
            if (select != null && select.hasLaterParts()) {
                select.nextPart();
                return;
            }
            if (select != null) {
                select.close();
                select = null;
            }
            requireNonNull(filter).nextPart();
            filtering = true;
        }

        @Override
        public void close() {
            try (PendingEvaluation first = filter;
                    PendingEvaluation second = select) {
                filter = null;
                select = null;
            }
        }
    }
}
