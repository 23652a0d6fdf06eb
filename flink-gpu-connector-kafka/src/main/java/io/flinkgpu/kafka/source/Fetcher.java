package io.flinkgpu.kafka.source;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.connector.base.source.reader.RecordsWithSplitIds;
import org.apache.flink.connector.base.source.reader.splitreader.SplitsAddition;
import org.apache.flink.connector.kafka.source.reader.KafkaPartitionSplitReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * The thread that owns the Kafka consumer, through the official connector's split reader. The
 * task's thread gives it work by the methods here, none of which waits for Kafka.
 */
final class Fetcher implements AutoCloseable {
    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

    private final KafkaPartitionSplitReader reader;
    private final BatchQueue queue;

    private final Thread thread;

    // Only the fetcher's thread uses these.
    private final Map<String, KafkaPartitionSplit> assigned = new HashMap<>();
    private final @Nullable ListeningTime listening;

    // Guarded by this.
    private final Deque<Runnable> tasks = new ArrayDeque<>();
    private @Nullable Runnable commit;
    private boolean polling;
    private boolean closed;

    /** There is a listening time where partitions can become idle. */
    Fetcher(KafkaPartitionSplitReader reader, BatchQueue queue, @Nullable ListeningTime listening) {
        this.reader = reader;
        this.queue = queue;
        this.listening = listening;
        this.thread = new Thread(this::run, "Kafka fetcher of " + Thread.currentThread().getName());
        thread.setDaemon(true);
    }

    void start() {
        thread.start();
        wakeAtEachStep();
    }

    /** Cuts polls short, since a silent one would report its time only after ten seconds. */
    private synchronized void wakeAtEachStep() {
        if (listening != null && !closed) {
            wakeUp();
            CompletableFuture.delayedExecutor(
                            listening.stepNanos(), TimeUnit.NANOSECONDS, Runnable::run)
                    .execute(this::wakeAtEachStep);
        }
    }

    void addSplits(List<KafkaPartitionSplit> splits) {
        submit(
                () -> {
                    reader.handleSplitsChanges(new SplitsAddition<>(splits));
                    splits.forEach(split -> assigned.put(split.splitId(), split));
                });
    }

    void pauseOrResume(List<String> toPause, List<String> toResume) {
        submit(() -> reader.pauseOrResumeSplits(unfinished(toPause), unfinished(toResume)));
    }

    /** A split may have finished here before the task's thread hears of it. */
    private List<KafkaPartitionSplit> unfinished(List<String> splits) {
        return splits.stream().map(assigned::get).filter(Objects::nonNull).toList();
    }

    /** Replaces a commit that has not been sent. The latest one is sent even during a close. */
    synchronized void commit(
            Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
        commit = () -> reader.notifyCheckpointComplete(offsets, callback);
        wakeUp();
    }

    private synchronized void submit(Runnable task) {
        tasks.add(task);
        wakeUp();
    }

    /** Wakes the consumer at most once a poll: the split reader survives one stray wake-up. */
    private synchronized void wakeUp() {
        if (polling) {
            polling = false;
            reader.wakeUp();
        }
        notifyAll();
    }

    private void run() {
        try (reader) {
            for (Optional<ThrowingRunnable<Exception>> step = nextStep();
                    step.isPresent();
                    step = nextStep()) {
                step.get().run();
            }
        } catch (Throwable e) {
            queue.fail(e);
        }
    }

    /** Waits for something to do. Empty once closed. */
    private synchronized Optional<ThrowingRunnable<Exception>> nextStep()
            throws InterruptedException {
        while (!closed && commit == null && tasks.isEmpty() && assigned.isEmpty()) {
            wait();
        }
        // Tasks go first, since a commit may name a partition that one of them adds.
        Runnable task = closed ? null : tasks.poll();
        if (task == null) {
            task = commit;
            commit = null;
        }
        if (task != null) {
            return Optional.of(task::run);
        }
        polling = !closed;
        return closed ? Optional.empty() : Optional.of(this::fetch);
    }

    private void fetch() throws IOException, InterruptedException {
        long start = System.nanoTime();
        RecordsWithSplitIds<? extends ConsumerRecord<?, ?>> records = reader.fetch();
        synchronized (this) {
            polling = false;
        }
        long end = System.nanoTime();
        for (String split = records.nextSplit(); split != null; split = records.nextSplit()) {
            queue.add(requireNonNull(assigned.get(split)).getTopicPartition(), records);
        }
        assigned.keySet().removeAll(records.finishedSplits());
        queue.finish(records.finishedSplits());
        if (listening != null) {
            queue.listened(listening.ofPoll(start, end), listening.stepNanos());
        }
    }

    /** The queue must be closed first, so that the thread does not wait for room in it. */
    @Override
    public void close() {
        synchronized (this) {
            closed = true;
            wakeUp();
        }
        // The reader is closed without a start if another operator of the task fails to open.
        if (thread.getState() == Thread.State.NEW) {
            thread.start();
        }
        try {
            thread.join(CLOSE_TIMEOUT.toMillis());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            thread.interrupt();
        }
    }
}
