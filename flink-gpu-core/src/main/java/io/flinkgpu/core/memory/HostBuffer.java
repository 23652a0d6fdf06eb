package io.flinkgpu.core.memory;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.resource.Resource;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;

/** Host memory outside the heap: pinned on the cudf engine, so that the GPU reads it directly. */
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

    /** The content, little-endian and at first undefined. It must not be used after closing. */
    public ByteBuffer bytes() {
        return bytes;
    }

    @Override
    public void close() {
        owner.close();
    }
}
