package io.flinkgpu.kafka.source.reader;

import io.flinkgpu.kafka.source.fetch.Cursor;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/**
 * On the fetcher's thread: how long a message of each partition would have been heard. That is the
 * time spent waiting on the network for it. So neither back pressure nor a backlog elsewhere hides
 * its messages until it seems idle, and no time counts while its fetch {@link Cursor#isStalled}.
 *
 * <p>Polls hardly wait while other partitions have a backlog. For a partition that has no lag, the
 * rest of the time therefore counts too. The lag is as old as the last fetch, so that rest counts
 * for at most one step at a time.
 */
final class ListeningTime {
    private static final int STEPS_IN_TIMEOUT = 4;

    private final long stepNanos;
    private long last = System.nanoTime();

    ListeningTime(Duration idleness) {
        this.stepNanos = TimeUnit.NANOSECONDS.convert(idleness) / STEPS_IN_TIMEOUT;
    }

    /** How often the task's thread should hear of this time. */
    long stepNanos() {
        return stepNanos;
    }

    /** The nanoseconds that each partition has gained, given how long the network was waited on. */
    Map<TopicPartition, Long> sinceLast(long waited, Collection<Cursor> cursors) {
        long now = System.nanoTime();
        long all = Math.min(waited + stepNanos, now - last);
        last = now;
        return cursors.stream()
                .filter(cursor -> !cursor.isPaused() && !cursor.isStalled())
                .collect(
                        Collectors.toMap(
                                Cursor::partition,
                                cursor -> cursor.lag().orElse(1) <= 0 ? all : waited));
    }
}
