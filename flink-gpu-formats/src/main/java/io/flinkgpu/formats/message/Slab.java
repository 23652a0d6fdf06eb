package io.flinkgpu.formats.message;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.annotation.Internal;
import org.apache.flink.core.memory.MemorySegmentFactory;

/** A broker's response in host memory that the device can read. Its last holder frees it. */
@Internal
public final class Slab implements Resource {
    private final HostBuffer memory;
    private final AtomicInteger holders = new AtomicInteger(1);

    public Slab(HostBuffer memory) {
        this.memory = memory;
    }

    public int size() {
        return memory.bytes().capacity();
    }

    /** Where a view of a slab begins. */
    public static long addressOf(ByteBuffer view) {
        return MemorySegmentFactory.wrapOffHeapMemory(view).getAddress();
    }

    public boolean contains(long address) {
        return address >= memory.address() && address < memory.address() + size();
    }

    /** Adds a holder, which must close the slab. */
    public Slab retain() {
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
