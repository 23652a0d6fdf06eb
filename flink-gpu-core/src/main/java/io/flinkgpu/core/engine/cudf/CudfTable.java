package io.flinkgpu.core.engine.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.Transfers;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.ResidentTable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** A table on the device. Unlike cuDF's own, it may have no columns. */
final class CudfTable extends ResidentTable {
    private final CudfDevice device;
    private final List<ColumnVector> columns;
    private @Nullable List<DeviceColumn> addresses;

    /** Takes references of its own on the columns. */
    CudfTable(CudfDevice device, RowType schema, int rowCount, List<ColumnVector> columns) {
        super(schema, rowCount);
        this.device = device;
        this.columns = columns.stream().map(ColumnVector::incRefCount).toList();
    }

    List<ColumnVector> columns() {
        checkOpen();
        return columns;
    }

    /** The same columns as a cuDF table, for the caller to close. */
    Table toCudf() {
        return new Table(columns().toArray(ColumnVector[]::new));
    }

    /** Kept, because finding the length of a string column waits for the device. */
    List<DeviceColumn> addresses() {
        checkOpen();
        if (addresses == null) {
            addresses =
                    IntStream.range(0, columns.size())
                            .mapToObj(
                                    index ->
                                            CudfColumns.addresses(
                                                    columns.get(index), schema().getTypeAt(index)))
                            .toList();
        }
        return addresses;
    }

    @Override
    public long sizeInBytes() {
        return addresses().stream().mapToLong(DeviceColumn::sizeInBytes).sum();
    }

    @Override
    public HostTable toHost() {
        return Transfers.download(device, schema(), rowCount(), addresses());
    }

    @Override
    protected void free() {
        columns.forEach(ColumnVector::close);
    }
}
