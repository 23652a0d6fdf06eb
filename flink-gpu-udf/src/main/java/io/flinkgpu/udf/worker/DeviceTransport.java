package io.flinkgpu.udf.worker;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.Device;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.ImageWriter;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.kernel.Transfers;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.ResidentTable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Passes a table in the engine's own column layout, through engine memory that the worker maps. On
 * the cudf engine no value passes through the host, unless the device was too full to hold the
 * table.
 *
 * <p>The JSON layout describes one {@link DeviceColumn} whose children are the table's columns,
 * with offsets into the slot in place of addresses. It also has the total length in bytes.
 */
final class DeviceTransport implements TableTransport {
    private final Engine engine;
    private final Device device;

    DeviceTransport(Engine engine) {
        this.engine = engine;
        device = engine.device();
    }

    @Override
    public SharedMemoryRegion allocate(long bytes) {
        return SharedMemoryRegion.of(engine, bytes);
    }

    @Override
    public JsonNode write(GpuTable table, RowType schema, CallSlot slot) {
        TableImage image;
        try (Scope scope = new Scope()) {
            if (table instanceof ResidentTable) {
                List<DeviceColumn> columns = device.columns(table, scope);
                image = TableImage.of(table.schema(), table.rowCount(), columns);
                long start = slot.ensureCapacity(image.size()).address();
                image.spans(columns)
                        .forEach(
                                span ->
                                        device.copyOnDevice(
                                                start + span.offset(),
                                                span.address(),
                                                span.length()));
            } else {
                HostTable rows = table.toHost();
                image = TableImage.of(List.of(rows));
                HostBuffer staging = scope.own(engine.memory().allocateHost(image.size()));
                ImageWriter.write(image, rows, staging.bytes());
                device.copyToDevice(
                        slot.ensureCapacity(image.size()).address(),
                        staging.address(),
                        image.size());
            }
            device.synchronize();
        }
        return describe(image.root()).put("length", image.size());
    }

    private static ObjectNode describe(DeviceColumn column) {
        ObjectNode layoutNode =
                PythonWorker.message()
                        .put("rows", column.rows())
                        .put("nulls", column.nullCount())
                        .put("validity", column.validity())
                        .put("offsets", column.offsets())
                        .put("data", column.data())
                        .put("bytes", column.dataBytes());
        layoutNode
                .putArray("children")
                .addAll(column.children().stream().map(DeviceTransport::describe).toList());
        return layoutNode;
    }

    private static DeviceColumn column(JsonNode layoutNode, LogicalType type, long start) {
        List<DeviceColumn> children = new ArrayList<>();
        for (LogicalType child : Layout.children(type)) {
            children.add(column(layoutNode.get("children").get(children.size()), child, start));
        }
        return new DeviceColumn(
                type,
                layoutNode.get("rows").asInt(),
                layoutNode.get("nulls").asInt(),
                start + layoutNode.get("validity").asLong(),
                start + layoutNode.get("offsets").asLong(),
                start + layoutNode.get("data").asLong(),
                layoutNode.get("bytes").asLong(),
                children);
    }

    @Override
    public GpuTable read(JsonNode layout, RowType schema, SharedMemoryRegion region) {
        DeviceColumn all = column(layout, schema, region.address());
        if (all.rows() == 0) {
            return HostTable.of(schema, List.of());
        }
        long length = layout.get("length").asLong();
        Supplier<GpuTable> copy =
                () -> {
                    try (DeviceBuffer buffer = device.allocate(length)) {
                        device.copyOnDevice(buffer.address(), region.address(), length);
                        return device.adopt(
                                schema,
                                all.rows(),
                                column(layout, schema, buffer.address()).children(),
                                List.of(buffer));
                    }
                };
        return engine.memory()
                .guard()
                .attempt(copy, GpuTable::toHost)
                .orElseGet(
                        () -> Transfers.download(device, schema, all.rows(), all.children(), true));
    }
}
