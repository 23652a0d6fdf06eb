package io.flinkgpu.core.memory;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.resource.Resource;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;

/**
 * A buffer of host memory outside the Java heap. On the cudf engine it is normally pinned, so that
 * the GPU can access it directly. Closing it frees the memory.
 */
@Internal
public final class HostBuffer implements Resource {
    private final long address;
    private final ByteBuffer bytes;
    private final Resource owner;

    public HostBuffer(long address, ByteBuffer bytes, Resource owner) {
        this.address = address;
        this.bytes = bytes.order(LITTLE_ENDIAN);
        this.owner = owner;
    }

    public long address() {
        return address;
    }

    /** Returns the content, little-endian and initially undefined. It is invalid after closing. */
    public ByteBuffer bytes() {
        return bytes;
    }

    @Override
    public void close() {
        owner.close();
    }
}
