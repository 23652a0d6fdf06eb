package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * A batch that the task thread has taken and has not yet emitted in full. It owns the batch.
 *
 * <p>Most batches become one table. A batch whose columns would exceed the batch limits, or that
 * would take too long to process, is decoded and emitted in parts, and a checkpoint may come
 * between two parts.
 */
final class PendingBatch implements Resource {
    /**
     * The largest factor by which a part has more messages than the part before. It lets the size
     * recover after a part that was far too small, as when one message is unusually wide.
     */
    private static final int GROWTH = 4;

    final MessageBatch batch;

    private int next;
    private long nextCount = Integer.MAX_VALUE;
    private CompletableFuture<Void> due = CompletableFuture.completedFuture(null);

    PendingBatch(MessageBatch batch) {
        this.batch = batch;
    }

    /** Returns the index of the first message that has not been emitted. */
    int from() {
        return next;
    }

    /** Returns the exclusive upper bound for the message indexes of the next part. */
    int to() {
        return (int) Math.min(batch.count(), next + nextCount);
    }

    /**
     * Records that a part has been emitted, and derives the next part's size from it. A decode
     * kernel measures all the messages that it is given, so giving it all remaining ones each time
     * would take quadratic time.
     *
     * @param end the index after the part's last message
     * @param room how many times the part's table would have fitted into {@code
     *     gpu.batch.max-bytes}
     */
    void emittedUpTo(int end, double room) {
        nextCount = Math.max(1, (long) Math.ceil((end - next) * Math.min(GROWTH, 0.95 * room)));
        next = end;
    }

    void limitNextPart(int messages) {
        nextCount = Math.min(nextCount, messages);
    }

    boolean isDone() {
        return next == batch.count();
    }

    /** Returns a future that completes when the next part should be decoded. */
    CompletableFuture<Void> due() {
        return due;
    }

    void postpone(Duration delay) {
        due =
                new CompletableFuture<Void>()
                        .completeOnTimeout(null, delay.toMillis(), TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        batch.close();
    }
}
