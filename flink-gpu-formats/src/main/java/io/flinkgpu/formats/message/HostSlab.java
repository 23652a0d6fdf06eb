package io.flinkgpu.formats.message;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.annotation.Internal;
import org.apache.flink.core.memory.MemorySegmentFactory;

/**
 * A reference-counted buffer in host memory that the device can read, such as a Kafka broker's
 * fetch response. The creator and each caller of {@link #retain} close it, on any thread, and the
 * last of them frees the memory.
 */
@Internal
public final class HostSlab implements Resource {
    private final HostBuffer memory;
    private final AtomicInteger holders = new AtomicInteger(1);

    public HostSlab(HostBuffer memory) {
        this.memory = memory;
    }

    int size() {
        return memory.bytes().capacity();
    }

    /** Returns the address at which a direct buffer, such as a slice of a slab, begins. */
    public static long addressOf(ByteBuffer view) {
        return MemorySegmentFactory.wrapOffHeapMemory(view).getAddress();
    }

    public boolean contains(long address) {
        return address >= memory.address() && address < memory.address() + size();
    }

    /** Adds a holder, which must close the slab. */
    public HostSlab retain() {
        holders.incrementAndGet();
        return this;
    }

    @Override
    public void close() {
        if (holders.decrementAndGet() == 0) {
            memory.close();
        }
    }
}
