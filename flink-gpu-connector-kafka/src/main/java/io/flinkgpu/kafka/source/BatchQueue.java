package io.flinkgpu.kafka.source;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.kafka.format.Messages;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.connector.base.source.reader.RecordsWithSplitIds;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Passes batches from the fetcher to the task's thread. It holds the one being filled and at most
 * one that is full, and the fetcher waits while both are. The task's thread takes the open batch
 * itself once that has lingered, since the fetcher may be deep in a poll by then.
 */
final class BatchQueue implements Resource {
    private static final int MIN_BUFFER_BYTES = 64 << 10;

    private final Engine engine;
    private final BatchLimits limits;
    private final ReadColumns columns;

    private @Nullable Batch full;
    private Batch open;
    private @Nullable Throwable failure;
    private boolean closed;

    BatchQueue(TaskRuntime runtime, ReadColumns columns) {
        this.columns = columns;
        this.engine = runtime.engine();
        this.limits = runtime.limits();
        this.open = newBatch(0);
    }

    /** A quiet topic takes little of the pinned pool, and a busy one need not grow its buffers. */
    private Batch newBatch(int previousBytes) {
        return new Batch(
                new Messages(
                        engine,
                        Math.max(
                                MIN_BUFFER_BYTES,
                                (int) Math.min(limits.maxBytes(), 2L * previousBytes)),
                        limits.maxBytes()),
                columns.new Values());
    }

    /** Copies the records of the fetch's current split. */
    synchronized void add(
            TopicPartition partition, RecordsWithSplitIds<? extends ConsumerRecord<?, ?>> fetch)
            throws InterruptedException {
        for (ConsumerRecord<?, ?> record = fetch.nextRecordFromSplit();
                record != null;
                record = fetch.nextRecordFromSplit()) {
            ByteBuffer value =
                    record.value() instanceof byte[] bytes
                            ? ByteBuffer.wrap(bytes)
                            : (ByteBuffer) record.value();
            makeRoom(value == null ? 0 : value.remaining());
            if (closed) {
                break;
            }
            open.add(partition, record, value);
            if (open.messages.count() >= limits.maxRows()) {
                open.due.complete(null);
            } else if (open.messages.count() == 1) {
                var unused =
                        open.due.completeOnTimeout(
                                null, limits.linger().toMillis(), TimeUnit.MILLISECONDS);
            }
        }
    }

    private void makeRoom(int bytes) throws InterruptedException {
        while (!closed
                && open.messages.count() > 0
                && (open.messages.count() >= limits.maxRows()
                        || open.messages.sizeInBytes() + open.metadata.sizeInBytes() + bytes
                                > limits.maxBytes())) {
            open.due.complete(null);
            if (full == null) {
                full = replaceOpen();
            } else {
                wait();
            }
        }
    }

    private Batch replaceOpen() {
        Batch batch = open;
        open = newBatch(batch.messages.sizeInBytes());
        return batch;
    }

    /** These splits end after the messages added so far. */
    synchronized void finish(Set<String> splits) {
        if (open.finished.addAll(splits)) {
            open.due.complete(null);
        }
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
