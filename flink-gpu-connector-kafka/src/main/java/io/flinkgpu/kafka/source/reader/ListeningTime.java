package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.kafka.source.fetch.PartitionCursor;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/**
 * The clock for a partition's idleness timeout. It counts the time during which a new record of the
 * partition would have reached the fetcher, which is the time spent waiting for it on the network.
 * Unlike wall-clock time, it does not make a partition seem idle while back pressure or another
 * partition's backlog keeps its records away. No time counts while the partition is paused or
 * {@link PartitionCursor#isStalled stalled}.
 *
 * <p>Polls hardly wait while other partitions have a backlog. For a partition without lag, the time
 * between the waits therefore counts too. The lag is only as recent as the last fetch, so each call
 * adds at most one {@link #stepNanos step} of that time.
 *
 * <p>Only the fetcher thread uses it. The times reach {@link SplitWatermarks} with each batch.
 */
final class ListeningTime {
    private static final int STEPS_IN_TIMEOUT = 4;

    private final long stepNanos;
    private long last = System.nanoTime();

    ListeningTime(Duration idleness) {
        this.stepNanos = TimeUnit.NANOSECONDS.convert(idleness) / STEPS_IN_TIMEOUT;
    }

    /** Returns how much listening time may add up before the task thread must be told of it. */
    long stepNanos() {
        return stepNanos;
    }

    /**
     * Returns the listening time that each partition has gained since the last call, in
     * nanoseconds.
     *
     * @param networkNanos how long the fetcher has waited on the network since the last call
     */
    Map<TopicPartition, Long> sinceLast(long networkNanos, Collection<PartitionCursor> cursors) {
        long now = System.nanoTime();
        long withoutLagNanos = Math.min(networkNanos + stepNanos, now - last);
        last = now;
        return cursors.stream()
                .filter(cursor -> !cursor.isPaused() && !cursor.isStalled())
                .collect(
                        Collectors.toMap(
                                PartitionCursor::partition,
                                cursor ->
                                        cursor.lag().orElse(1) <= 0
                                                ? withoutLagNanos
                                                : networkNanos));
    }
}
