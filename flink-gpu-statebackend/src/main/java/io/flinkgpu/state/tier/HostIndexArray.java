package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.nio.LongBuffer;
import java.util.concurrent.atomic.AtomicLong;

/** {@link IndexArray} in pinned host memory. */
final class HostIndexArray implements IndexArray {
    private final Scope owned = new Scope();
    private final LongBuffer words;

    /**
     * Receives prefetched values. Java has no prefetch instruction, and the JIT compiler drops a
     * load whose value is unused.
     */
    @SuppressWarnings("UnusedVariable")
    private long prefetched;

    /** Takes ownership of the reservation in the host budget. */
    HostIndexArray(ChunkPlacement placement, int bytes, Resource share) {
        owned.own(share);
        try {
            words =
                    owned.own(placement.engine().memory().allocateHost(bytes))
                            .bytes()
                            .asLongBuffer();
        } catch (RuntimeException | Error e) {
            owned.close();
            throw e;
        }
        for (int index = 0; index < words.limit(); index++) {
            words.put(index, 0);
        }
        AtomicLong gauge = placement.metrics().indexHostBytes;
        gauge.addAndGet(bytes);
        owned.<Resource>own(() -> gauge.addAndGet(-bytes));
    }

    @Override
    public long get(long index) {
        return words.get((int) index);
    }

    @Override
    public void set(long index, long value) {
        words.put((int) index, value);
    }

    @Override
    public void prefetch(long index) {
        prefetched ^= get(index);
    }

    @Override
    public void close() {
        owned.close();
    }
}
