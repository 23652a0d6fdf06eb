package io.flinkgpu.core.kernel;

import io.flinkgpu.core.table.Layout;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * The device addresses of a column in its type's {@link Layout}. It owns nothing.
 *
 * @param validity ignored, and may be 0, where {@code nullCount} is 0
 * @param offsets of {@code rows + 1} offsets, the first 0; may be 0 where there are no rows
 * @param dataBytes the exact length of the data, which for a nested type is 0
 */
@Internal
public record DeviceColumn(
        LogicalType type,
        int rows,
        int nullCount,
        long validity,
        long offsets,
        long data,
        long dataBytes,
        List<DeviceColumn> children) {

    /** The column or nested field at a path of indexes. */
    public static DeviceColumn at(List<DeviceColumn> columns, List<Integer> path) {
        DeviceColumn column = columns.get(path.get(0));
        return path.size() == 1 ? column : at(column.children, path.subList(1, path.size()));
    }

    public long sizeInBytes() {
        return validityBytes()
                + offsetBytes()
                + dataBytes
                + children.stream().mapToLong(DeviceColumn::sizeInBytes).sum();
    }

    public long validityBytes() {
        return nullCount == 0 ? 0 : Layout.bitmapBytes(rows);
    }

    public long offsetBytes() {
        return rows > 0 && Layout.of(type).hasOffsets() ? (rows + 1L) * Integer.BYTES : 0;
    }
}
