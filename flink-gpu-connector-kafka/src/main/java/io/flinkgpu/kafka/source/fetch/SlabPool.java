package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.formats.message.HostSlab;
import java.nio.ByteBuffer;
import java.util.IdentityHashMap;
import org.apache.kafka.common.memory.MemoryPool;
import org.jspecify.annotations.Nullable;

/**
 * The {@link MemoryPool} through which Kafka's network code receives large responses into {@link
 * HostSlab}s of pinned memory. Only one thread at a time uses it.
 */
final class SlabPool implements MemoryPool {
    /**
     * A smaller response goes to the heap, since it is not worth a transfer of its own to the
     * device. Kafka's SASL code also needs heap buffers.
     */
    private static final int MIN_BYTES = 64 << 10;

    private final Engine engine;
    private final IdentityHashMap<ByteBuffer, HostSlab> lent = new IdentityHashMap<>();

    SlabPool(Engine engine) {
        this.engine = engine;
    }

    @Override
    public ByteBuffer tryAllocate(int bytes) {
        if (bytes < MIN_BYTES) {
            return ByteBuffer.allocate(bytes);
        }
        HostBuffer memory = engine.memory().allocateHost(bytes);
        ByteBuffer view = memory.bytes().slice();
        lent.put(view, new HostSlab(memory));
        return view;
    }

    @Override
    public void release(ByteBuffer buffer) {
        HostSlab slab = lent.remove(buffer);
        if (slab != null) {
            slab.close();
        }
    }

    /**
     * Returns a new reference to the slab that holds a part of a response, which the caller must
     * close. Returns null if the part is empty or on the heap.
     */
    @Nullable HostSlab retainSlabOf(ByteBuffer part) {
        if (!part.isDirect() || !part.hasRemaining()) {
            return null;
        }
        long address = HostSlab.addressOf(part);
        return lent.values().stream()
                .filter(slab -> slab.contains(address))
                .findAny()
                .orElseThrow()
                .retain();
    }

    // The pool has no limit of its own: the number and size of the fetch requests bound the memory.
    @Override
    public long size() {
        return Long.MAX_VALUE;
    }

    @Override
    public long availableMemory() {
        return Long.MAX_VALUE;
    }

    @Override
    public boolean isOutOfMemory() {
        return false;
    }
}
