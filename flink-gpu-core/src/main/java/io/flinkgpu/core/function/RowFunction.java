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

/** The base of functions that run on the host and are applied to one row at a time. */
@Internal
public abstract class RowFunction implements BatchFunction.Instance {
    private final LogicalType result;

    protected RowFunction(LogicalType result) {
        this.result = result;
    }

    /**
     * Computes the result for one row. Values are in the internal form that {@link RowData} uses.
     * The result is copied, so an implementation may reuse the object.
     */
    protected abstract @Nullable Object apply(GenericRowData arguments) throws Exception;

    @Override
    public final PendingResult call(GpuTable arguments) throws Exception {
        return PendingResult.of(applyToRows(arguments));
    }

    @Override
    public void close() throws Exception {}

    public final HostTable applyToRows(GpuTable arguments) throws Exception {
        return applyToRows(arguments, Long.MAX_VALUE);
    }

    /**
     * Applies the function to the rows in order, and stops once the results reach {@code maxBytes}.
     * The returned column may therefore cover only the first rows, but covers at least one if there
     * are any.
     */
    public final HostTable applyToRows(GpuTable arguments, long maxBytes) throws Exception {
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
