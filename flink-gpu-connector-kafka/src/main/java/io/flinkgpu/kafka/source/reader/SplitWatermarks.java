package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.operators.plan.SourcePlan;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Emits each partition's watermark on its split's output, and marks silent partitions as idle.
 * Flink then takes the minimum over the splits, and aligns them. Only the task thread uses it.
 */
final class SplitWatermarks {
    private final @Nullable Duration lag;
    private final long idleNanos;
    private final long intervalNanos;
    private final Runnable wakeReader;

    /** Each partition's latest event time, where no watermark has been emitted for it yet. */
    private final Map<TopicPartition, Long> pending = new HashMap<>();

    private long lastEmission = System.nanoTime();

    /** The {@link ListeningTime} since each split's last row. */
    private final Map<String, Long> silences = new HashMap<>();

    private final Set<String> paused = new HashSet<>();

    /**
     * Takes the watermarks' delay and interval, and the idleness timeout, from the plan.
     *
     * @param wakeReader makes the task thread call {@link #update} soon; called from any thread
     */
    SplitWatermarks(SourcePlan plan, Runnable wakeReader) {
        this.wakeReader = wakeReader;
        this.intervalNanos = TimeUnit.NANOSECONDS.convert(plan.interval());
        this.lag = plan.lag();
        this.idleNanos =
                plan.idleness() == null
                        ? Long.MAX_VALUE
                        : TimeUnit.NANOSECONDS.convert(plan.idleness());
    }

    /**
     * Updates the watermarks and the idleness after a table has been emitted.
     *
     * @param latestTimes the latest event time of each partition that gave a row. As in Flink, a
     *     partition whose messages gave no row counts as silent
     * @param listened the {@link ListeningTime} that each partition has gained
     */
    void update(
            Map<TopicPartition, Long> latestTimes,
            Map<TopicPartition, Long> listened,
            ReaderOutput<?> output) {
        // All splits become active before any watermark advances. Otherwise the first active split
        // alone would decide the source's watermark.
        for (TopicPartition partition : latestTimes.keySet()) {
            silences.remove(KafkaPartitionSplit.toSplitId(partition));
            outputOf(partition, output).markActive();
        }
        boolean wakeUpScheduled = !pending.isEmpty();
        latestTimes.forEach((partition, time) -> pending.merge(partition, time, Math::max));
        long nanosUntilDue = intervalNanos - (System.nanoTime() - lastEmission);
        if (!pending.isEmpty() && nanosUntilDue <= 0) {
            emitPending(output);
        } else if (!pending.isEmpty() && !wakeUpScheduled) {
            CompletableFuture.delayedExecutor(nanosUntilDue, TimeUnit.NANOSECONDS, Runnable::run)
                    .execute(wakeReader);
        }

        listened.forEach(
                (partition, nanos) -> {
                    String split = KafkaPartitionSplit.toSplitId(partition);
                    // A paused split must not become idle, since Flink never resumes an idle split.
                    if (!latestTimes.containsKey(partition)
                            && !paused.contains(split)
                            && silences.merge(split, nanos, Long::sum) >= idleNanos
                            && !pending.containsKey(partition)) {
                        outputOf(partition, output).markIdle();
                    }
                });
    }

    private void emitPending(ReaderOutput<?> output) {
        if (lag != null) {
            long millis = lag.toMillis();
            pending.forEach(
                    (partition, time) ->
                            outputOf(partition, output).emitWatermark(watermark(time, millis)));
        }
        pending.clear();
        lastEmission = System.nanoTime();
    }

    /**
     * Drops a finished split's pending watermark, which would register the split with Flink again.
     */
    void finish(TopicPartition partition) {
        pending.remove(partition);
    }

    void pauseOrResume(Collection<String> toPause, Collection<String> toResume) {
        paused.removeAll(toResume);
        paused.addAll(toPause);
    }

    private static Watermark watermark(long latestTime, long lag) {
        return new Watermark(
                latestTime <= Long.MIN_VALUE + lag ? Long.MIN_VALUE : latestTime - lag);
    }

    private static SourceOutput<?> outputOf(TopicPartition partition, ReaderOutput<?> output) {
        return output.createOutputForSplit(KafkaPartitionSplit.toSplitId(partition));
    }
}
