package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.PiecedTable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.table.types.logical.RowType;

/** Collects the many tables of a read, and concatenates them with few calls to the engine. */
final class TableCollector implements Resource {
    private final Engine engine;
    private final RowType schema;
    private final List<GpuTable> onDevice = new ArrayList<>();
    private final List<HostTable> onHeap = new ArrayList<>();
    private long bytes;

    TableCollector(Engine engine, RowType schema) {
        this.engine = engine;
        this.schema = schema;
    }

    /** Adds a table, and takes ownership of the caller's reference to it. */
    void add(GpuTable rows) {
        if (rows instanceof HostTable table) {
            onHeap.add(table);
        } else {
            onDevice.add(rows);
        }
        bytes += rows.sizeInBytes();
    }

    long bytes() {
        return bytes;
    }

    /**
     * Returns all rows as one table, which the caller closes, and leaves this collector empty. The
     * rows that were on the device come first, and then those on the heap, each in the order added.
     */
    GpuTable take() {
        try {
            List<GpuTable> all = new ArrayList<>(onDevice);
            if (!onHeap.isEmpty()) {
                all.add(new PiecedTable(onHeap));
            }
            return switch (all.size()) {
                case 0 -> HostTable.of(schema, List.of());
                case 1 -> engine.load(all.get(0));
                default -> engine.concatenate(all);
            };
        } finally {
            close();
        }
    }

    @Override
    public void close() {
        onDevice.forEach(GpuTable::close);
        onDevice.clear();
        onHeap.clear();
        bytes = 0;
    }
}
