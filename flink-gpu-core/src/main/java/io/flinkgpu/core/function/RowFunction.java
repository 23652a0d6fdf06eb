package io.flinkgpu.core.function;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/** A function that is called on the host, once for each row. */
@Internal
public abstract class RowFunction implements BatchFunction.Instance {
    private final LogicalType result;

    protected RowFunction(LogicalType result) {
        this.result = result;
    }

    /** Takes and returns values as {@link RowData} holds them. The result may be reused. */
    protected abstract @Nullable Object apply(GenericRowData arguments) throws Exception;

    @Override
    public final PendingResult call(GpuTable arguments) throws Exception {
        return PendingResult.of(overRows(arguments));
    }

    @Override
    public void close() throws Exception {}

    public final HostTable overRows(GpuTable arguments) throws Exception {
        return overRows(arguments, Long.MAX_VALUE);
    }

    /** Stops once the results have reached a size, so they may be of the first rows only. */
    public final HostTable overRows(GpuTable arguments, long maxBytes) throws Exception {
        HostTable rows = arguments.toHost();
        ColumnBuilder results = new ColumnBuilder(result);
        for (int row = 0;
                row < rows.rowCount() && (row == 0 || results.sizeInBytes() < maxBytes);
                row++) {
            Cancellation.check();
            results.append(apply(rows.row(row)));
        }
        return HostTable.of(results.build());
    }
}
