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

/** Drives each partition's watermark and idleness. Flink takes their minimum, and aligns them. */
final class SplitWatermarks {
    private final @Nullable Duration lag;
    private final long idleNanos;
    private final long intervalNanos;
    private final Runnable wakeReader;

    /** The latest times that no watermark has followed yet. */
    private final Map<TopicPartition, Long> pending = new HashMap<>();

    private long lastEmission = System.nanoTime();

    /** The {@link ListeningTime} since each split's last row. */
    private final Map<String, Long> silences = new HashMap<>();

    private final Set<String> paused = new HashSet<>();

    /** {@code wakeReader} leads to a call of {@link #update}. */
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
     * Follows a batch's rows.
     *
     * @param latestTimes has each partition that gave a row. Like Flink, this takes one whose
     *     messages give none for silent.
     */
    void update(
            Map<TopicPartition, Long> latestTimes,
            Map<TopicPartition, Long> listened,
            ReaderOutput<?> output) {
        // All become active before any advances, or the first would pull the watermark along.
        for (TopicPartition partition : latestTimes.keySet()) {
            silences.remove(KafkaPartitionSplit.toSplitId(partition));
            outputOf(partition, output).markActive();
        }
        boolean waitedBefore = !pending.isEmpty();
        latestTimes.forEach((partition, time) -> pending.merge(partition, time, Math::max));
        long early = intervalNanos - (System.nanoTime() - lastEmission);
        if (!pending.isEmpty() && early <= 0) {
            emitPending(output);
        } else if (!pending.isEmpty() && !waitedBefore) {
            CompletableFuture.delayedExecutor(early, TimeUnit.NANOSECONDS, Runnable::run)
                    .execute(wakeReader);
        }

        listened.forEach(
                (partition, nanos) -> {
                    String split = KafkaPartitionSplit.toSplitId(partition);
                    // Flink never resumes a split that is idle.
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

    /** Flink forgets a finished split, which a watermark would bring back. */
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
