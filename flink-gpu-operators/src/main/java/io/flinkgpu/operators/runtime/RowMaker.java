package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.RowView;
import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.types.RowKind;

/** Makes the rows that an {@link UnbatchingOperator} emits, so that they can carry more. */
@Internal
public interface RowMaker extends Serializable {
    /** Makes the rows of one table. */
    interface Rows {
        RowData create(RowView.Source columns, int index, RowKind kind);
    }

    void open(Environment task, MetricGroup metrics);

    /** The scope closes once the table's last row has been emitted. */
    Rows of(GpuTable table, Scope scope);
}
