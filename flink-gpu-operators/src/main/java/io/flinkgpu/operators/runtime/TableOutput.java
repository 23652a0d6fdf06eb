package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;

/**
 * Emits tables to a sink that takes tables rather than rows. A chained sink borrows each table as
 * it is. Over a network channel the table is sent in slices, since Flink spills a large record to a
 * file on the receiving side.
 */
@Internal
public final class TableOutput {

    private final boolean chained;
    private final RowCountMetrics counts;
    private final Consumer<GpuTable> output;

    public TableOutput(
            AbstractStreamOperator<?> operator, RowCountMetrics counts, Consumer<GpuTable> output) {
        this.chained =
                operator.getOperatorConfig()
                        .getOperatorNonChainedOutputs(operator.getUserCodeClassloader())
                        .isEmpty();
        this.counts = counts;
        this.output = output;
    }

    public void emit(GpuTable table) {
        if (table.rowCount() == 0) {
            return;
        }
        try (Scope scope = new Scope()) {
            for (GpuTable part :
                    chained
                            ? List.of(table)
                            : table.viewOnHost(scope).split(GpuTableSerializer.MAX_SLICE_BYTES)) {
                output.accept(part);
                counts.emitted(part);
            }
        }
    }
}
