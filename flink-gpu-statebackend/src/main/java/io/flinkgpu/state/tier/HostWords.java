package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.nio.LongBuffer;
import java.util.concurrent.atomic.AtomicLong;

/** {@link Words} in host memory. */
final class HostWords implements Words {
    private final Scope owned = new Scope();
    private final LongBuffer words;

    /** Java has no prefetch, and drops a load whose value goes nowhere. */
    @SuppressWarnings("UnusedVariable")
    private long prefetched;

    /** Takes over the share of the budget. */
    HostWords(Placement placement, int bytes, Resource share) {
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
