package io.flinkgpu.state.tier;

import io.flinkgpu.core.kernel.Device;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A chunk's rows in memory: on the device, in pinned memory or, in passing, on the heap. */
final class Image implements Resource {
    /** RMM hands out multiples of this, of device and of pinned memory. */
    private static final long GRANULE = 256;

    private final Tier tier;
    private final TableImage layout;
    private final List<TableImage.Span> spans;
    private final Scope memory;
    private final Supplier<GpuTable> unpack;
    private @Nullable GpuTable table;

    private Image(
            Tier tier,
            TableImage layout,
            List<TableImage.Span> spans,
            Scope memory,
            Supplier<GpuTable> unpack) {
        this.tier = tier;
        this.layout = layout;
        this.spans = spans;
        this.memory = memory;
        this.unpack = unpack;
    }

    /** Retains a table, whose memory no other table shares. */
    static Image of(Device device, GpuTable table) {
        Scope memory = new Scope();
        if (table instanceof HostTable rows) {
            return new Image(
                    Tier.HOST, TableImage.of(List.of(rows)), List.of(), memory, () -> rows);
        }
        try {
            List<DeviceColumn> columns = device.columns(table, memory);
            TableImage layout = TableImage.of(table.schema(), table.rowCount(), columns);
            return new Image(Tier.LIVE, layout, layout.spans(columns), memory, table::retain);
        } catch (RuntimeException | Error e) {
            memory.close();
            throw e;
        }
    }

    /** Device memory that is still to be filled, within work of the engine's guard. */
    static Image onDevice(Device device, TableImage layout, boolean packed) {
        return packed ? packed(device, layout) : live(device, layout);
    }

    private static Image packed(Device device, TableImage layout) {
        Scope memory = new Scope();
        DeviceBuffer buffer = memory.own(device.allocate(layout.size()));
        return new Image(
                Tier.PACKED,
                layout,
                List.of(new TableImage.Span(buffer.address(), 0, layout.size())),
                memory,
                () ->
                        device.adopt(
                                layout.schema(),
                                layout.rows(),
                                layout.columns(offset -> buffer.address() + offset),
                                List.of(buffer)));
    }

    private static Image live(Device device, TableImage layout) {
        Scope memory = new Scope();
        try {
            List<DeviceBuffer> buffers = new ArrayList<>();
            Map<Long, Long> addresses = new HashMap<>();
            for (TableImage.Span span : layout.spans(layout.columns(offset -> offset))) {
                DeviceBuffer buffer =
                        memory.own(device.allocate(DeviceLayout.padded(span.length())));
                buffers.add(buffer);
                addresses.put(span.offset(), buffer.address());
            }
            List<DeviceColumn> columns =
                    layout.columns(offset -> addresses.getOrDefault(offset, 0L));
            return new Image(
                    Tier.LIVE,
                    layout,
                    layout.spans(columns),
                    memory,
                    () -> device.adopt(layout.schema(), layout.rows(), columns, buffers));
        } catch (RuntimeException | Error e) {
            memory.close();
            throw e;
        }
    }

    /** Takes over a buffer that holds the image. */
    static Image pinned(TableImage layout, HostBuffer buffer) {
        Scope memory = new Scope();
        memory.own(buffer);
        return new Image(
                Tier.HOST,
                layout,
                List.of(new TableImage.Span(buffer.address(), 0, layout.size())),
                memory,
                () -> layout.view(buffer.bytes()));
    }

    Tier tier() {
        return tier;
    }

    boolean isOnDevice() {
        return tier != Tier.HOST;
    }

    TableImage layout() {
        return layout;
    }

    /** The rows, for as long as this is open. Those in pinned memory are read where they lie. */
    synchronized GpuTable table() {
        if (table == null) {
            table = memory.own(unpack.get());
        }
        return table;
    }

    /** At least the memory that this takes, with what the allocator adds. */
    long footprint() {
        return tier == Tier.LIVE ? liveFootprint(layout.root()) : allocated(layout.size());
    }

    /** An engine may keep a bitmap for a column without NULLs. */
    private static long liveFootprint(DeviceColumn column) {
        return allocated(Layout.bitmapBytes(column.rows()))
                + allocated(column.offsetBytes())
                + allocated(column.dataBytes())
                + column.children().stream().mapToLong(Image::liveFootprint).sum();
    }

    static long allocated(long bytes) {
        return (bytes + GRANULE - 1) / GRANULE * GRANULE;
    }

    /** Where a packed or pinned image begins. */
    long address() {
        return spans.get(0).address();
    }

    // The copies are between this image on the device and a packed one, and wait for their end.

    void copyToHost(Device device, long address) {
        spans.forEach(
                span -> device.copyToHost(address + span.offset(), span.address(), span.length()));
        device.synchronize();
    }

    void copyFromHost(Device device, long address) {
        spans.forEach(
                span ->
                        device.copyToDevice(
                                span.address(), address + span.offset(), span.length()));
        // A chunk comes back to be read, and its columns are made while the bytes travel.
        try {
            table();
        } finally {
            device.synchronize();
        }
    }

    void copyOnDevice(Device device, long address) {
        spans.forEach(
                span ->
                        device.copyOnDevice(
                                address + span.offset(), span.address(), span.length()));
        device.synchronize();
    }

    @Override
    public void close() {
        memory.close();
    }
}
