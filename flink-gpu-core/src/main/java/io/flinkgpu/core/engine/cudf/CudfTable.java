package io.flinkgpu.core.engine.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.kernel.Transfers;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.ResidentTable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A table of the cudf engine, in device memory. Unlike a cuDF {@link Table}, it may have rows but
 * no columns.
 */
final class CudfTable extends ResidentTable {
    /**
     * A column that several tables may share. It caches the addresses of its buffers, since asking
     * cuDF for the size of a string column waits for the device.
     */
    static final class Column {
        private final ColumnVector vector;
        private final LogicalType type;
        private volatile @Nullable DeviceColumn addresses;

        /**
         * The allocations that the column lies in, as sizes by address. Empty if cuDF has allocated
         * the column's buffers itself.
         */
        private final Map<Long, Long> allocations;

        Column(ColumnVector vector, LogicalType type) {
            this.vector = vector;
            this.type = type;
            this.allocations = Map.of();
        }

        Column(ColumnVector vector, DeviceColumn addresses, Map<Long, Long> allocations) {
            this.vector = vector;
            this.type = addresses.type();
            this.allocations = allocations;
            this.addresses = addresses;
        }

        private DeviceColumn addresses() {
            DeviceColumn known = addresses;
            if (known == null) {
                known = CudfColumns.addresses(vector, type);
                addresses = known;
            }
            return known;
        }
    }

    private final CudfDevice device;
    private final List<Column> columns;
    private final boolean inOneAllocation;

    /**
     * Creates a table that takes its own references on the columns.
     *
     * @param inOneAllocation whether all columns lie in one allocation
     */
    CudfTable(
            CudfDevice device,
            RowType schema,
            int rowCount,
            List<Column> columns,
            boolean inOneAllocation) {
        super(schema, rowCount);
        this.device = device;
        this.columns = columns;
        this.inOneAllocation = inOneAllocation;
        columns.forEach(column -> column.vector.incRefCount());
    }

    /** Returns the columns for another table to share. This takes no references on them. */
    List<Column> sharedColumns() {
        checkOpen();
        return columns;
    }

    List<ColumnVector> columns() {
        return sharedColumns().stream().map(column -> column.vector).toList();
    }

    /** Returns a cuDF table that shares this table's columns, for the caller to close. */
    Table toCudf() {
        return new Table(columns().toArray(ColumnVector[]::new));
    }

    List<DeviceColumn> addresses() {
        return sharedColumns().stream().map(Column::addresses).toList();
    }

    @Override
    public long heldBytes() {
        Map<Long, Long> allocations = new HashMap<>();
        long own = 0;
        for (Column column : sharedColumns()) {
            allocations.putAll(column.allocations);
            own += column.allocations.isEmpty() ? column.addresses().sizeInBytes() : 0;
        }
        return own + allocations.values().stream().mapToLong(Long::longValue).sum();
    }

    @Override
    public int nullCount(int column) {
        return (int) sharedColumns().get(column).vector.getNullCount();
    }

    @Override
    public long sizeInBytes() {
        return addresses().stream().mapToLong(DeviceColumn::sizeInBytes).sum();
    }

    @Override
    public HostTable toHost() {
        return Transfers.download(device, schema(), rowCount(), addresses(), inOneAllocation);
    }

    @Override
    public HostTable viewOnHost(Scope scope) {
        TableImage image = TableImage.of(schema(), rowCount(), addresses());
        return image.view(
                Transfers.downloadToHostBuffer(device, image, addresses(), inOneAllocation, scope));
    }

    @Override
    protected void free() {
        columns.forEach(column -> column.vector.close());
    }
}
