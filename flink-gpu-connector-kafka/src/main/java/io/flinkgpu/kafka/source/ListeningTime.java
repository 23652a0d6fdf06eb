package io.flinkgpu.kafka.source;

import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;

/**
 * On the fetcher's thread: how long a message of each partition would have been heard. That is the
 * time spent polling it. So neither back pressure nor a backlog elsewhere hides its messages until
 * it seems idle.
 *
 * <p>Polls take no time while other partitions have a backlog. For a partition that has no lag, the
 * time between polls therefore counts too. The lag is as old as the last fetch, so each such gap
 * counts for at most one step.
 */
final class ListeningTime {
    private static final int STEPS_IN_TIMEOUT = 4;

    private final Consumer<?, ?> consumer;
    private final long stepNanos;
    private long lastPollEnd = System.nanoTime();

    ListeningTime(Consumer<?, ?> consumer, Duration idleness) {
        this.consumer = consumer;
        this.stepNanos = TimeUnit.NANOSECONDS.convert(idleness) / STEPS_IN_TIMEOUT;
    }

    /** How often the task's thread should hear of this time. */
    long stepNanos() {
        return stepNanos;
    }

    /** The nanoseconds that the latest poll, and the gap before it, add for each partition. */
    Map<TopicPartition, Long> ofPoll(long start, long end) {
        long gap = Math.min(stepNanos, start - lastPollEnd);
        lastPollEnd = end;
        Set<TopicPartition> paused = consumer.paused();
        return consumer.assignment().stream()
                .filter(partition -> !paused.contains(partition))
                .collect(
                        Collectors.toMap(
                                partition -> partition,
                                partition ->
                                        end
                                                - start
                                                + (consumer.currentLag(partition).orElse(1) <= 0
                                                        ? gap
                                                        : 0)));
    }
}
