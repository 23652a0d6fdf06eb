package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.HostFunction;
import io.flinkgpu.core.table.GpuTable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.IOUtils;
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
    private final Set<HostFunction> opened = Collections.newSetFromMap(new IdentityHashMap<>());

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
        for (Expr.HostCall call :
                ExprTrees.hostCalls(
                        Stream.concat(beforeFilter.stream(), afterFilter.stream()).toList())) {
            if (opened.add(call.function())) {
                call.function().open(getRuntimeContext());
            }
        }
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) {
        long now = getProcessingTimeService().getCurrentProcessingTime();
        try (GpuTable kept = filter(element.getValue(), now)) {
            if (kept.rowCount() > 0) {
                try (GpuTable result = evaluate(kept, afterFilter, now)) {
                    output.collect(new StreamRecord<>(result));
                }
            }
        }
    }

    private GpuTable filter(GpuTable input, long now) {
        if (predicate == null) {
            return input.retain();
        }
        try (GpuTable marked = evaluate(input, beforeFilter, now)) {
            return engine().filter(marked, Exprs.column(marked.schema(), beforeFilter.size() - 1));
        }
    }

    private GpuTable evaluate(GpuTable table, List<Expr> expressions, long now) {
        return Calculation.evaluate(
                engine(),
                table,
                expressions.stream().map(each -> ExprTrees.atTime(each, now)).toList());
    }

    @Override
    public void close() throws Exception {
        IOUtils.closeAll(opened.stream().<AutoCloseable>map(function -> function::close).toList());
        super.close();
    }
}
