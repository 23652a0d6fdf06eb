package io.flinkgpu.core.kernel;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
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
    public static Uploaded upload(KernelDevice device, HostTable table, Scope scope) {
        HostColumn all = table.asColumn();
        int size = stagingSize(paddedSize(all));
        DeviceBuffer buffer = scope.own(device.allocate(size));
        try (HostBuffer staging = device.engine().allocateHost(size)) {
            DeviceColumn placed = stage(all, staging.bytes(), buffer.address(), new DeviceLayout());
            device.copyToDevice(buffer.address(), staging.address(), size);
            device.synchronize();
            return new Uploaded(placed.children(), buffer);
        }
    }

    public static HostTable download(
            KernelDevice device, RowType schema, int rows, List<DeviceColumn> columns) {
        DeviceColumn all = new DeviceColumn(schema, rows, 0, 0, 0, 0, 0, columns);
        int size = stagingSize(paddedSize(all));
        ByteBuffer heap = ByteBuffer.allocate(size);
        try (HostBuffer staging = device.engine().allocateHost(size)) {
            HostColumn fetched = new Download(device, staging, heap, new DeviceLayout()).fetch(all);
            device.synchronize();
            heap.put(staging.bytes());
            return HostTable.ofFields(fetched);
        }
    }

    private static int stagingSize(long bytes) {
        checkState(
                bytes <= Integer.MAX_VALUE,
                "A table of %s bytes is too large to copy between host and device; the limit is 2"
                        + " GiB.",
                bytes);
        return (int) bytes;
    }

    private static long paddedSize(HostColumn column) {
        return padded(column.validity().limit(), column.offsets().limit(), column.data().limit())
                + column.children().stream().mapToLong(Transfers::paddedSize).sum();
    }

    private static long paddedSize(DeviceColumn column) {
        return padded(column.validityBytes(), column.offsetBytes(), column.dataBytes())
                + column.children().stream().mapToLong(Transfers::paddedSize).sum();
    }

    private static long padded(long... lengths) {
        return Arrays.stream(lengths).map(DeviceLayout::padded).sum();
    }

    private static DeviceColumn stage(
            HostColumn column, ByteBuffer staging, long base, DeviceLayout layout) {
        long validity = base + stage(column.validity(), staging, layout);
        long offsets = base + stage(column.offsets(), staging, layout);
        long data = base + stage(column.data(), staging, layout);
        List<DeviceColumn> children = new ArrayList<>();
        column.children().forEach(child -> children.add(stage(child, staging, base, layout)));
        return new DeviceColumn(
                column.type(),
                column.rows(),
                column.nullCount(),
                validity,
                offsets,
                data,
                column.data().limit(),
                children);
    }

    private static int stage(ByteBuffer buffer, ByteBuffer staging, DeviceLayout layout) {
        int at = (int) layout.reserve(buffer.limit());
        staging.put(at, buffer, 0, buffer.limit());
        return at;
    }

    /** Queues copies into the staging buffer, and makes views of where they will be on the heap. */
    private record Download(
            KernelDevice device, HostBuffer staging, ByteBuffer heap, DeviceLayout layout) {

        HostColumn fetch(DeviceColumn column) {
            ByteBuffer validity = fetch(column.validity(), column.validityBytes());
            ByteBuffer offsets = fetch(column.offsets(), column.offsetBytes());
            if (column.rows() == 0 && Layout.of(column.type()).hasOffsets()) {
                offsets = ByteBuffer.allocate(Integer.BYTES);
            }
            ByteBuffer data = fetch(column.data(), column.dataBytes());
            List<HostColumn> children = new ArrayList<>();
            column.children().forEach(child -> children.add(fetch(child)));
            return new HostColumn(
                    column.type(),
                    column.rows(),
                    column.nullCount(),
                    validity,
                    offsets,
                    data,
                    children);
        }

        private ByteBuffer fetch(long address, long bytes) {
            long at = layout.reserve(bytes);
            if (bytes > 0) {
                device.copyToHost(staging.address() + at, address, bytes);
            }
            return heap.slice((int) at, (int) bytes);
        }
    }
}
