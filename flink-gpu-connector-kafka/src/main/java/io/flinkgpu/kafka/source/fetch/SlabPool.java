package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.formats.message.Slab;
import java.nio.ByteBuffer;
import java.util.IdentityHashMap;
import org.apache.kafka.common.memory.MemoryPool;
import org.jspecify.annotations.Nullable;

/**
 * Has Kafka's network code read large responses into {@link Slab}s. One thread at a time uses it.
 */
final class SlabPool implements MemoryPool {
    /** Less is not worth a copy of its own to the device. Kafka's SASL code also needs the heap. */
    private static final int MIN_BYTES = 64 << 10;

    private final Engine engine;
    private final IdentityHashMap<ByteBuffer, Slab> lent = new IdentityHashMap<>();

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
        lent.put(view, new Slab(memory));
        return view;
    }

    @Override
    public void release(ByteBuffer buffer) {
        Slab slab = lent.remove(buffer);
        if (slab != null) {
            slab.close();
        }
    }

    /** The slab in which a part of a response lies, for the caller to close; null for the heap. */
    @Nullable Slab retainSlabOf(ByteBuffer part) {
        if (!part.isDirect() || !part.hasRemaining()) {
            return null;
        }
        long address = Slab.addressOf(part);
        return lent.values().stream()
                .filter(slab -> slab.contains(address))
                .findAny()
                .orElseThrow()
                .retain();
    }

    // The requests bound the memory, by their number and size.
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
