package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/**
 * Runs kernels. Work is queued in order on the calling thread's stream, which cuDF shares, and
 * {@link #synchronize} waits for it. A device buffer may be closed while work on it is queued; a
 * host buffer may not.
 */
@Internal
public interface KernelDevice {

    /** The engine whose tables this device reads and makes. */
    Engine engine();

    /** Memory with undefined content. The size is positive. */
    DeviceBuffer allocate(long bytes);

    void zero(long address, long bytes);

    /** Queues a copy from the memory of a {@link HostBuffer}. */
    void copyToDevice(long deviceAddress, long hostAddress, long bytes);

    /** Queues a copy into the memory of a {@link HostBuffer}. */
    void copyToHost(long hostAddress, long deviceAddress, long bytes);

    /** Queues a kernel. The arguments are the fields of its parameter struct, each of 64 bits. */
    void launch(Kernel kernel, int threads, long... arguments);

    /** The inclusive running sums, which wrap around, of {@code count} 32-bit integers. */
    DeviceBuffer prefixSums(DeviceBuffer values, int count);

    void synchronize();

    /** Where a table's columns are. The addresses hold while the scope is open. */
    List<DeviceColumn> columns(GpuTable table, Scope scope);

    /**
     * A table of columns that lie in these buffers, each part at a place from a {@link
     * DeviceLayout}. The table keeps the buffers alive, and the caller still closes them.
     */
    GpuTable adopt(
            RowType schema, int rows, List<DeviceColumn> columns, List<DeviceBuffer> buffers);

    /** A copy of the remaining bytes on the device, for which this waits. */
    default DeviceBuffer upload(ByteBuffer bytes) {
        DeviceBuffer buffer = allocate(DeviceLayout.padded(bytes.remaining()));
        try (HostBuffer staging = engine().allocateHost(bytes.remaining())) {
            staging.bytes().put(bytes.duplicate());
            copyToDevice(buffer.address(), staging.address(), bytes.remaining());
            synchronize();
            return buffer;
        } catch (RuntimeException | Error e) {
            buffer.close();
            throw e;
        }
    }

    /** Waits for queued work, and returns a little-endian copy of device memory. */
    default ByteBuffer read(long address, int bytes) {
        try (HostBuffer staging = engine().allocateHost(bytes)) {
            copyToHost(staging.address(), address, bytes);
            synchronize();
            return ByteBuffer.allocate(bytes).order(LITTLE_ENDIAN).put(staging.bytes()).flip();
        }
    }
}
