package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.profile.StageClock;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.formats.message.Records;
import io.flinkgpu.kafka.source.fetch.Partitions;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.connector.base.source.reader.splitreader.SplitsAddition;
import org.apache.flink.connector.kafka.source.reader.KafkaPartitionSplitReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * The thread that talks to Kafka. The official connector's split reader finds where splits start
 * and stop, and commits; {@link Partitions} reads them. The task's thread gives it work by the
 * methods here, none of which waits for Kafka.
 */
final class Fetcher implements AutoCloseable {
    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(30);

    private final BatchQueue queue;
    private final Thread thread;

    // Only the fetcher's thread uses these.
    private final KafkaPartitionSplitReader reader;
    private final Partitions partitions;
    private final ReaderMetrics metrics;
    private final StageClock stages;
    private final @Nullable ListeningTime listening;

    // Guarded by this.
    private final Deque<Runnable> tasks = new ArrayDeque<>();
    private @Nullable Runnable commit;
    private boolean closed;

    /** There is a listening time where partitions can become idle. */
    Fetcher(
            KafkaPartitionSplitReader reader,
            Partitions partitions,
            ReaderMetrics metrics,
            StageClock stages,
            BatchQueue queue,
            @Nullable ListeningTime listening) {
        this.reader = reader;
        this.partitions = partitions;
        this.metrics = metrics;
        this.stages = stages;
        this.queue = queue;
        this.listening = listening;
        this.thread = new Thread(this::run, "Kafka fetcher of " + Thread.currentThread().getName());
        thread.setDaemon(true);
    }

    void start() {
        thread.start();
    }

    void addSplits(List<KafkaPartitionSplit> splits) {
        submit(() -> assign(splits));
    }

    private void assign(List<KafkaPartitionSplit> splits) {
        reader.handleSplitsChanges(new SplitsAddition<>(splits));
        Map<?, ?> stops = ConnectorMembers.STOPPING_OFFSETS.read(reader);
        Set<TopicPartition> assigned = metrics.consumer().assignment();
        for (KafkaPartitionSplit split : splits) {
            TopicPartition partition = split.getTopicPartition();
            if (assigned.contains(partition)) {
                partitions.add(
                        partition,
                        stops.get(partition) instanceof Long stop ? stop : Long.MAX_VALUE);
            } else {
                // The split reader has found it empty.
                queue.finish(partition);
            }
        }
    }

    void pauseOrResume(List<TopicPartition> toPause, List<TopicPartition> toResume) {
        submit(
                () -> {
                    toResume.forEach(partition -> partitions.setPaused(partition, false));
                    toPause.forEach(partition -> partitions.setPaused(partition, true));
                });
    }

    /** Replaces a commit that has not been sent. The latest one is sent even during a close. */
    synchronized void commit(
            Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
        commit = () -> reader.notifyCheckpointComplete(offsets, callback);
        notifyAll();
    }

    private synchronized void submit(Runnable task) {
        tasks.add(task);
        notifyAll();
    }

    private void run() {
        stages.lead();
        try (reader;
                partitions) {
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
        while (!closed && commit == null && tasks.isEmpty() && partitions.cursors().isEmpty()) {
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
        return closed ? Optional.empty() : Optional.of(this::fetch);
    }

    private void fetch() throws IOException, InterruptedException {
        long waited;
        // Time on the network is spent reading only while the broker has something to give.
        try (Resource stage = stages.enter(partitions.isBehind() ? Stage.READ : Stage.WAIT)) {
            waited = partitions.poll(this::enqueue);
        }
        if (!partitions.isBehind()) {
            queue.caughtUp();
        }
        List<TopicPartition> finished = partitions.removeFinished();
        // The consumer may count a partition's last bytes only as it gives the partition up.
        metrics.updateNumBytesInCounter();
        finished.forEach(queue::finish);
        listen(waited);
    }

    private void enqueue(TopicPartition partition, Records records) throws InterruptedException {
        metrics.recordCurrentOffset(partition, records.offset(records.count() - 1));
        try (Resource stage = Stage.READ.enter()) {
            for (int next = 0; next < records.count(); ) {
                next = queue.add(partition, records, next);
                // Under back pressure, one response can take many idleness timeouts.
                listen(0);
            }
        }
    }

    private void listen(long waited) {
        if (listening != null) {
            queue.listened(
                    listening.sinceLast(waited, partitions.cursors()), listening.stepNanos());
        }
    }

    /** The queue must be closed first, so that the thread does not wait for room in it. */
    @Override
    public void close() {
        synchronized (this) {
            closed = true;
            notifyAll();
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
