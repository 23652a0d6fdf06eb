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
 * The pinned buffers between the disk and the device. They belong to no budget, so a chunk can
 * always leave the device. Waiting threads are served in order.
 */
@Internal
public final class BounceBuffers {
    /** A buffer on loan. Any thread may give it back. */
    record Loan(HostBuffer buffer, Resource giveBack) implements Resource {
        @Override
        public void close() {
            giveBack.close();
        }
    }

    private final Engine engine;
    private final int size;
    private final Semaphore permits;

    /** A buffer is made when it is first needed. */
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

    /** The bytes of rows that fit a buffer, with room for an image's padding. */
    public int payload() {
        return size - size / 64;
    }

    public Duration longestWait() {
        return Duration.ofNanos(longestWait.get());
    }

    /** Waits for a buffer. A row too large for one gets memory of its own in that buffer's turn. */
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

    /** Frees the buffers, none of which is on loan. */
    void free() {
        idle.forEach(HostBuffer::close);
        idle.clear();
    }
}
