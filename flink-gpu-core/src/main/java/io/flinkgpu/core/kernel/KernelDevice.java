package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.memory.HostBuffer;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;

/** A device that runs kernels. */
@Internal
public interface KernelDevice extends Device {
    void zero(long address, long bytes);

    /** Queues a kernel. The arguments are the fields of its parameter struct, each of 64 bits. */
    void launch(Kernel kernel, int threads, long... arguments);

    /** The inclusive running sums, which wrap around, of {@code count} 32-bit integers. */
    DeviceBuffer prefixSums(DeviceBuffer values, int count);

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
