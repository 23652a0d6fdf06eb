package io.flinkgpu.kafka.source.fetch;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;

/**
 * Maintains the consumer's state for the partitions that the direct fetch reads, which stay
 * assigned to the consumer and paused. It keeps the consumer's positions current for {@code
 * enable.auto.commit}, and makes it drop the records that it had prefetched. Only the fetcher
 * thread uses it.
 */
final class PausedConsumerPartitions {
    /** How long after a pause the consumer's fetch in flight has usually been answered. */
    private static final Duration IN_FLIGHT_GRACE = Duration.ofSeconds(1);

    private final KafkaConsumer<?, ?> consumer;
    private final boolean autoCommits;
    private final long commitIntervalNanos;

    /** The consumer's position in each partition, which may be behind the cursor. */
    private final Map<PartitionCursor, Long> consumerOffsets = new HashMap<>();

    /**
     * The partitions of which the consumer may hold prefetched records, and when each was paused.
     */
    private final Map<PartitionCursor, Long> prefetchedSince = new HashMap<>();

    private long lastSeekNanos = System.nanoTime();

    PausedConsumerPartitions(KafkaConsumer<?, ?> consumer, Properties properties) {
        ConsumerConfig config = new ConsumerConfig(properties, false) {};
        this.consumer = consumer;
        this.autoCommits = config.getBoolean(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG);
        this.commitIntervalNanos =
                Duration.ofMillis(config.getInt(ConsumerConfig.AUTO_COMMIT_INTERVAL_MS_CONFIG))
                        .toNanos();
    }

    /**
     * Pauses a partition on the consumer.
     *
     * @param wasRead whether the consumer has been reading it, and so may hold prefetched records
     */
    void add(PartitionCursor cursor, boolean wasRead) {
        consumer.pause(Set.of(cursor.partition()));
        consumerOffsets.put(cursor, cursor.position().offset());
        if (wasRead) {
            prefetchedSince.put(cursor, System.nanoTime());
        }
    }

    void remove(PartitionCursor cursor) {
        consumerOffsets.remove(cursor);
        prefetchedSince.remove(cursor);
    }

    /** Drops prefetched records and updates the consumer's positions, where either is due. */
    void maintain() {
        long now = System.nanoTime();
        for (Map.Entry<PartitionCursor, Long> since : Map.copyOf(prefetchedSince).entrySet()) {
            if (now - since.getValue() > IN_FLIGHT_GRACE.toNanos()) {
                dropPrefetched(since.getKey());
            }
        }
        // The consumer logs each seek, so this seeks only once in each commit interval.
        if (now - lastSeekNanos > commitIntervalNanos) {
            lastSeekNanos = now;
            syncPositions();
        }
    }

    /**
     * Unassigns and reassigns a partition, since a consumer keeps a paused partition's prefetched
     * records until then.
     */
    private void dropPrefetched(PartitionCursor cursor) {
        prefetchedSince.remove(cursor);
        Set<TopicPartition> all = consumer.assignment();
        Set<TopicPartition> others = new HashSet<>(all);
        others.remove(cursor.partition());
        consumer.assign(others);
        consumer.assign(all);
        consumer.pause(Set.of(cursor.partition()));
        seekToCursor(cursor);
    }

    /**
     * Seeks the consumer to the cursors' offsets, if it commits them by {@code enable.auto.commit}.
     */
    void syncPositions() {
        for (PartitionCursor cursor : List.copyOf(consumerOffsets.keySet())) {
            if (autoCommits
                    && !Long.valueOf(cursor.position().offset())
                            .equals(consumerOffsets.get(cursor))) {
                seekToCursor(cursor);
            }
        }
    }

    /**
     * Seeks without a leader epoch, since the consumer would commit nothing until it had validated
     * one.
     */
    private void seekToCursor(PartitionCursor cursor) {
        consumer.seek(cursor.partition(), cursor.position().offset());
        consumerOffsets.put(cursor, cursor.position().offset());
    }
}
