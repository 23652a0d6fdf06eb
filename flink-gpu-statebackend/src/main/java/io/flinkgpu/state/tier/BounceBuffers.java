package io.flinkgpu.state.tier;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.Counter;

/**
 * A pool of pinned buffers that stage chunks on their way between the disk and the device. They
 * count toward no budget, so a chunk can always leave the device. {@link SharedTiers} owns the
 * pool. It is thread-safe, and serves waiting threads in order.
 */
@Internal
public final class BounceBuffers {
    /** A borrowed buffer. Any thread may close the loan to give the buffer back. */
    record Loan(HostBuffer buffer, Resource giveBack) implements Resource {
        @Override
        public void close() {
            giveBack.close();
        }
    }

    private final Engine engine;
    private final int size;
    private final Semaphore permits;

    /** The buffers that are not on loan. Each is allocated when it is first needed. */
    private final Deque<HostBuffer> idle = new ConcurrentLinkedDeque<>();

    private final AtomicLong longestWait = new AtomicLong();

    BounceBuffers(Engine engine, int count, int size) {
        this.engine = engine;
        this.size = size;
        this.permits = new Semaphore(count, true);
    }

    public int size() {
        return size;
    }

    /** Returns how many bytes of rows fit in a buffer, leaving room for an image's padding. */
    public int payload() {
        return size - size / 64;
    }

    public Duration longestWait() {
        return Duration.ofNanos(longestWait.get());
    }

    /**
     * Waits for a free buffer. A request larger than a buffer, for one huge row, takes a buffer's
     * turn but gets a temporary allocation.
     */
    Loan borrow(int bytes, Counter waited) {
        long start = System.nanoTime();
        permits.acquireUninterruptibly();
        long nanos = System.nanoTime() - start;
        waited.inc(nanos);
        longestWait.accumulateAndGet(nanos, Math::max);
        try {
            HostBuffer pooled = bytes > size ? null : idle.poll();
            HostBuffer buffer =
                    pooled != null ? pooled : engine.memory().allocateHost(Math.max(bytes, size));
            return new Loan(buffer, () -> giveBack(buffer));
        } catch (RuntimeException | Error e) {
            permits.release();
            throw e;
        }
    }

    private void giveBack(HostBuffer buffer) {
        if (buffer.bytes().capacity() > size) {
            buffer.close();
        } else {
            idle.push(buffer);
        }
        permits.release();
    }

    /** Frees the buffers. None may be on loan. */
    void free() {
        idle.forEach(HostBuffer::close);
        idle.clear();
    }
}
