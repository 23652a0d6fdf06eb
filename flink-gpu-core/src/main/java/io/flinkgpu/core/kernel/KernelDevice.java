package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.nio.ByteBuffer;
import java.util.List;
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
     * Compresses each of one or more chunks on its own, and waits for that. A chunk is not empty,
     * and begins at a multiple of 8 bytes. The scope owns the results.
     */
    List<Chunk> compress(Codec codec, List<Chunk> chunks, Scope scope);

    /**
     * False if a codec's work space would take too much of the device, however little it is given.
     */
    default boolean hasRoomToCompress(Codec codec) {
        return true;
    }

    /**
     * As {@link #synchronize}, but frees the core and wakes up later. It is for work of a
     * millisecond or more.
     */
    default void sleepUntilDone() {
        synchronize();
    }

    /** Waits for queued work, and returns a copy of device memory for the caller to close. */
    default HostBuffer download(long address, int bytes) {
        HostBuffer buffer = memory().allocateHost(bytes);
        try (Resource stage = Stage.COPY.enter()) {
            copyToHost(buffer.address(), address, bytes);
            synchronize();
            return buffer;
        } catch (RuntimeException e) {
            buffer.close();
            throw e;
        }
    }

    /**
     * A host buffer for queued copies. The scope owns it, and waits for the device before it is
     * freed.
     */
    default HostBuffer staging(int bytes, Scope scope) {
        HostBuffer buffer = scope.own(memory().allocateHost(bytes));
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
        try (HostBuffer staging = memory().allocateHost(bytes)) {
            copyToHost(staging.address(), address, bytes);
            synchronize();
            return ByteBuffer.allocate(bytes).order(LITTLE_ENDIAN).put(staging.bytes()).flip();
        }
    }
}
