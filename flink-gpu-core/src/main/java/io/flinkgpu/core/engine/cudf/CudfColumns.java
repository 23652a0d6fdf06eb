package io.flinkgpu.core.engine.cudf;

import static org.apache.flink.util.Preconditions.checkState;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.Layout;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/** Converts between cuDF's columns and {@link DeviceColumn}s of raw addresses, without copying. */
final class CudfColumns {
    private CudfColumns() {}

    /**
     * Returns the cuDF type in which the engine stores a Flink type. BYTES are stored as strings,
     * which cuDF moves, hashes and sorts without decoding them.
     */
    static DType typeOf(LogicalType type) {
        return switch (Layout.of(type)) {
            case BOOL8 -> DType.BOOL8;
            case INT8 -> DType.INT8;
            case INT16 -> DType.INT16;
            case INT32 -> DType.INT32;
            case INT64 -> DType.INT64;
            case FLOAT32 -> DType.FLOAT32;
            case FLOAT64 -> DType.FLOAT64;
            case INT128 ->
                    DType.create(
                            DType.DTypeEnum.DECIMAL128,
                            type instanceof DecimalType decimal ? -decimal.getScale() : 0);
            case VARIABLE -> DType.STRING;
            case STRUCT -> DType.STRUCT;
            case LIST -> DType.LIST;
        };
    }

    /** Returns the addresses of a column's buffers. The column must not be a slice of another. */
    static DeviceColumn addresses(ColumnView column, LogicalType type) {
        checkState(
                column.getType().equals(typeOf(type)),
                "cuDF gave %s for a column of %s.",
                column.getType(),
                type);
        Layout layout = Layout.of(type);
        int rows = (int) column.getRowCount();
        List<DeviceColumn> children = new ArrayList<>();
        for (LogicalType childType : Layout.children(type)) {
            try (ColumnView child = column.getChildColumnView(children.size())) {
                children.add(addresses(child, childType));
            }
        }
        BaseDeviceMemoryBuffer data = layout.isNested() || rows == 0 ? null : column.getData();
        long dataBytes = data == null ? 0 : data.getLength();
        // From 2 GiB on, cuDF switches to 64-bit offsets.
        checkState(
                layout != Layout.VARIABLE || dataBytes < Integer.MAX_VALUE,
                "A column of %s cannot hold more than 2 GiB. Lower %s.",
                type,
                GpuOptions.BATCH_MAX_ROWS.key());
        long offsets = layout.hasOffsets() && rows > 0 ? address(column.getOffsets()) : 0;
        return new DeviceColumn(
                type,
                rows,
                (int) column.getNullCount(),
                address(column.getValid()),
                offsets,
                address(data),
                dataBytes,
                children);
    }

    private static long address(@Nullable BaseDeviceMemoryBuffer buffer) {
        return buffer == null ? 0 : buffer.getAddress();
    }

    /**
     * Returns a cuDF column over buffers that lie within {@code owners}. The column takes its own
     * references on those, and the caller closes it.
     */
    static ColumnVector adopt(DeviceColumn column, List<DeviceMemoryBuffer> owners) {
        Layout layout = Layout.of(column.type());
        try (Scope scope = new Scope()) {
            // cuDF copies the children's views, so the children can be closed afterwards.
            long[] children =
                    column.children().stream()
                            .mapToLong(child -> scope.own(adopt(child, owners)).getNativeView())
                            .toArray();
            DeviceMemoryBuffer validity = slice(owners, column.validity(), column.validityBytes());
            DeviceMemoryBuffer offsets = slice(owners, column.offsets(), column.offsetBytes());
            DeviceMemoryBuffer data = slice(owners, column.data(), column.dataBytes());
            List<DeviceMemoryBuffer> keptAlive = layout.isNested() ? owners : List.of();
            keptAlive.forEach(DeviceMemoryBuffer::incRefCount);
            return new ColumnVector(
                    typeOf(column.type()),
                    column.rows(),
                    Optional.of((long) column.nullCount()),
                    data,
                    validity,
                    offsets,
                    keptAlive,
                    children);
        }
    }

    private static @Nullable DeviceMemoryBuffer slice(
            List<DeviceMemoryBuffer> owners, long address, long bytes) {
        if (bytes == 0) {
            return null;
        }
        for (DeviceMemoryBuffer owner : owners) {
            long offset = address - owner.getAddress();
            if (offset >= 0 && offset + bytes <= owner.getLength()) {
                return owner.slice(offset, bytes);
            }
        }
        throw new IllegalArgumentException("A column lies outside the buffers that came with it.");
    }
}
