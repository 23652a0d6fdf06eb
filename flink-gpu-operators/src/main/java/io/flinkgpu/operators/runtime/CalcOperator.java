package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/** Filters, and then computes new columns. Processing time is read once a batch. */
@Internal
public final class CalcOperator extends GpuOperator<GpuTable, GpuTable> {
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
            afterFilter =
                    outputs.stream()
                            .map(
                                    each ->
                                            ExprTrees.replaceColumns(
                                                    each,
                                                    column ->
                                                            ExprTrees.columnFor(
                                                                    column, beforeFilter)))
                            .toList();
            beforeFilter.add(predicate);
        }
        openFunctions(Stream.concat(beforeFilter.stream(), afterFilter.stream()).toList());
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) {
        long now = getProcessingTimeService().getCurrentProcessingTime();
        try (GpuTable kept = filter(element.getValue(), now)) {
            if (kept.rowCount() > 0) {
                try (GpuTable result = Calculation.evaluate(engine(), kept, afterFilter, now)) {
                    output.collect(new StreamRecord<>(result));
                }
            }
        }
    }

    private GpuTable filter(GpuTable input, long now) {
        if (predicate == null) {
            return input.retain();
        }
        try (GpuTable marked = Calculation.evaluate(engine(), input, beforeFilter, now)) {
            return engine().filter(marked, Exprs.column(marked.schema(), beforeFilter.size() - 1));
        }
    }
}
