package io.flinkgpu.kafka.source.reader;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.formats.message.Records;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Passes batches from the fetcher to the task's thread. It holds the one being filled and at most
 * one that is full, and the fetcher waits while both are. The task's thread takes the open batch
 * itself once that has lingered, since the fetcher may be deep in a poll by then.
 */
final class BatchQueue implements Resource {
    private final BatchLimits limits;
    private final IntFunction<Batch> newBatch;

    private @Nullable Batch full;
    private Batch open;
    private @Nullable Throwable failure;
    private boolean closed;

    /** When the open batch got its first message, and whether its time has been cut. */
    private long openSince;

    private boolean hurried;

    /** The function makes a batch for about so many messages. */
    BatchQueue(BatchLimits limits, IntFunction<Batch> newBatch) {
        this.limits = limits;
        this.newBatch = newBatch;
        this.open = newBatch.apply(0);
    }

    /**
     * Adds records from {@code from} on until a batch is full, and may then wait for room. Returns
     * the index of the first that it has not taken.
     */
    synchronized int add(TopicPartition partition, Records records, int from)
            throws InterruptedException {
        if (closed) {
            return records.count();
        }
        boolean wasEmpty = open.count() == 0;
        int next = open.add(partition, records, from);
        if (next < records.count() || open.isFull()) {
            open.due.complete(null);
        } else if (wasEmpty) {
            openSince = System.nanoTime();
            hurried = false;
            var unused =
                    open.due.completeOnTimeout(
                            null, limits.linger().toMillis(), TimeUnit.MILLISECONDS);
        }
        if (next < records.count()) {
            // The task's thread may take both batches before this one runs again.
            Batch filled = open;
            try (Resource stage = Stage.WAIT.enter()) {
                while (full != null && open == filled && !closed) {
                    wait();
                }
            }
            if (open == filled && !closed) {
                full = replaceOpen();
            }
        }
        return next;
    }

    private Batch replaceOpen() {
        Batch batch = open;
        open = newBatch.apply(Math.min(limits.maxRows(), batch.count() + batch.count() / 8));
        return batch;
    }

    /**
     * The brokers have no more for now, so there is time to spare and a smaller batch costs
     * nothing. The open one lingers half as long.
     */
    synchronized void caughtUp() {
        if (open.count() > 0 && !hurried) {
            hurried = true;
            var unused =
                    open.due.completeOnTimeout(
                            null,
                            TimeUnit.NANOSECONDS.convert(limits.linger().dividedBy(2))
                                    - (System.nanoTime() - openSince),
                            TimeUnit.NANOSECONDS);
        }
    }

    /** The partition's split ends after the messages added so far. */
    synchronized void finish(TopicPartition partition) {
        open.finished.add(KafkaPartitionSplit.toSplitId(partition));
        open.due.complete(null);
    }

    /** Adds listening time. A batch that has a step of it is due, even without messages. */
    synchronized void listened(Map<TopicPartition, Long> nanos, long stepNanos) {
        nanos.forEach(
                (partition, added) -> {
                    if (open.listened.merge(partition, added, Long::sum) >= stepNanos) {
                        open.due.complete(null);
                    }
                });
    }

    synchronized void fail(Throwable cause) {
        failure = cause;
        wakeReader();
    }

    synchronized void wakeReader() {
        open.due.complete(null);
    }

    synchronized CompletableFuture<Void> available() {
        return requireNonNullElse(full, open).due;
    }

    /** The next batch that is due, for the caller to close. It may have no messages. */
    synchronized Optional<Batch> poll() throws IOException {
        if (failure != null) {
            throw new IOException("Reading from Kafka failed: " + failure.getMessage(), failure);
        }
        if (!available().isDone()) {
            return Optional.empty();
        }
        Batch batch = full != null ? full : replaceOpen();
        full = null;
        notifyAll();
        return Optional.of(batch);
    }

    /** Frees the batches. What the fetcher adds afterwards is dropped. */
    @Override
    public synchronized void close() {
        closed = true;
        open.close();
        if (full != null) {
            full.close();
        }
        notifyAll();
    }
}
