package io.flinkgpu.core.kernel;

import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.EngineMemory;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/**
 * The memory in which an engine keeps its tables. Work is queued in order on the calling thread's
 * stream, which cuDF shares, and {@link #synchronize} waits for it. A device buffer may be closed
 * while work on it is queued; a host buffer may not.
 */
@Internal
public interface Device {
    /** Returns the memory of the engine whose tables this device reads and makes. */
    EngineMemory memory();

    /** Memory with undefined content. The size is positive. */
    DeviceBuffer allocate(long bytes);

    /** Queues a copy from the memory of a {@link HostBuffer}. */
    void copyToDevice(long deviceAddress, long hostAddress, long bytes);

    /** Queues a copy into the memory of a {@link HostBuffer}. */
    void copyToHost(long hostAddress, long deviceAddress, long bytes);

    void copyOnDevice(long toAddress, long fromAddress, long bytes);

    void synchronize();

    /** Where a table's columns are. The addresses hold while the scope is open. */
    List<DeviceColumn> columns(GpuTable table, Scope scope);

    /**
     * A table of columns that lie in these buffers, each part at a place from a {@link
     * DeviceLayout}. The table keeps the buffers alive, and the caller still closes them.
     */
    GpuTable adopt(
            RowType schema, int rows, List<DeviceColumn> columns, List<DeviceBuffer> buffers);
}
