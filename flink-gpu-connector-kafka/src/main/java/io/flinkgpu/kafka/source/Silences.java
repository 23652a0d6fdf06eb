package io.flinkgpu.kafka.source;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * How long each partition has been polled without a message. Only polling counts, so neither back
 * pressure nor watermark alignment makes a partition idle.
 */
final class Silences {
    private final long timeoutNanos;

    /** A partition is absent while it is idle. */
    private final Map<TopicPartition, Long> nanos = new HashMap<>();

    private final Set<TopicPartition> paused = new HashSet<>();

    /** Without a timeout, no partition becomes idle. */
    Silences(@Nullable Duration timeout) {
        this.timeoutNanos =
                timeout == null ? Long.MAX_VALUE : TimeUnit.NANOSECONDS.convert(timeout);
    }

    /** For a new partition, and for one that had a message. */
    void reset(TopicPartition partition) {
        nanos.put(partition, 0L);
    }

    void remove(TopicPartition partition) {
        nanos.remove(partition);
        paused.remove(partition);
    }

    void pauseOrResume(Collection<TopicPartition> toPause, Collection<TopicPartition> toResume) {
        paused.removeAll(toResume);
        paused.addAll(toPause);
    }

    void polled(long elapsedNanos) {
        nanos.replaceAll(
                (partition, silence) ->
                        paused.contains(partition) ? silence : silence + elapsedNanos);
    }

    /** The partitions that have become idle since the last call. */
    Set<TopicPartition> takeIdle() {
        Set<TopicPartition> idle =
                nanos.entrySet().stream()
                        .filter(entry -> entry.getValue() >= timeoutNanos)
                        .map(Map.Entry::getKey)
                        .collect(Collectors.toSet());
        nanos.keySet().removeAll(idle);
        return idle;
    }
}
