package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * A batch that the task's thread has taken and has not emitted in full. One whose columns would be
 * over the batch limits, or that would take too long, is decoded and emitted in parts, between
 * which a checkpoint may come.
 */
final class PendingBatch implements Resource {
    /** A part may be far smaller than the rest allows, as when one message is unusually wide. */
    private static final int GROWTH = 4;

    final Batch batch;

    private int next;
    private long nextCount = Integer.MAX_VALUE;
    private CompletableFuture<Void> due = CompletableFuture.completedFuture(null);

    PendingBatch(Batch batch) {
        this.batch = batch;
    }

    /** The index of the first message that has not been emitted. */
    int from() {
        return next;
    }

    /** The index before which the next part ends at the latest. */
    int to() {
        return (int) Math.min(batch.count(), next + nextCount);
    }

    /**
     * Notes that a part is out, and sizes the next one by it. A kernel measures all the messages
     * that it is given, so giving it the whole rest each time would take quadratic time.
     *
     * @param room how many times the part's table would have fitted into the limit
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

    /** Completes when the next part should be decoded. */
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
