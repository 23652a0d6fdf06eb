package io.flinkgpu.core.kernel;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.HostTable;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/** Moves whole tables between the heap and a device, through one host buffer and with one wait. */
@Internal
public final class Transfers {
    private Transfers() {}

    /** A table's columns, and the buffer that holds them. */
    public record Uploaded(List<DeviceColumn> columns, DeviceBuffer buffer) {}

    /** Copies a table into one device buffer, which the scope owns. */
    public static Uploaded upload(Device device, HostTable table, Scope scope) {
        TableImage image = TableImage.of(List.of(table));
        DeviceBuffer buffer = scope.own(device.allocate(image.size()));
        try (HostBuffer staging = device.engine().allocateHost(image.size())) {
            ImageWriter.write(image, table, staging.bytes());
            device.copyToDevice(buffer.address(), staging.address(), image.size());
            device.synchronize();
            return new Uploaded(image.columns(offset -> buffer.address() + offset), buffer);
        }
    }

    public static HostTable download(
            Device device, RowType schema, int rows, List<DeviceColumn> columns) {
        TableImage image = TableImage.of(schema, rows, columns);
        try (HostBuffer staging = device.engine().allocateHost(image.size())) {
            for (TableImage.Span span : image.spans(columns)) {
                device.copyToHost(staging.address() + span.offset(), span.address(), span.length());
            }
            ByteBuffer heap = ByteBuffer.allocate(image.size());
            device.synchronize();
            return image.view(heap.put(staging.bytes()));
        }
    }
}
