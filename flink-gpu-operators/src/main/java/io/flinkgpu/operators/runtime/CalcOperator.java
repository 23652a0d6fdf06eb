package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/** Filters, and then computes new columns. */
@Internal
public final class CalcOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    private final @Nullable Expr predicate;
    private final List<Expr> outputs;

    public CalcOperator(JobOptions options, @Nullable Expr predicate, List<Expr> outputs) {
        super(options);
        this.predicate = predicate;
        this.outputs = List.copyOf(outputs);
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) {
        GpuTable input = element.getValue();
        try (GpuTable kept =
                predicate == null ? input.retain() : engine().filter(input, predicate)) {
            if (kept.rowCount() > 0) {
                try (GpuTable result = engine().evaluate(kept, outputs)) {
                    output.collect(new StreamRecord<>(result));
                }
            }
        }
    }
}
