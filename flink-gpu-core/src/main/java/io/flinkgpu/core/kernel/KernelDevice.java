package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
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

    /**
     * A host buffer for queued copies. The scope owns it, and waits for the device before it is
     * freed.
     */
    default HostBuffer staging(int bytes, Scope scope) {
        HostBuffer buffer = scope.own(engine().allocateHost(bytes));
        scope.<Resource>own(this::synchronize);
        return buffer;
    }

    /**
     * Queues a copy of the remaining bytes to the device, and returns their address there. The
     * scope owns the memory.
     */
    default long upload(ByteBuffer bytes, Scope scope) {
        long address = scope.own(allocate(DeviceLayout.padded(bytes.remaining()))).address();
        HostBuffer staging = staging(bytes.remaining(), scope);
        staging.bytes().put(bytes.duplicate());
        copyToDevice(address, staging.address(), bytes.remaining());
        return address;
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
