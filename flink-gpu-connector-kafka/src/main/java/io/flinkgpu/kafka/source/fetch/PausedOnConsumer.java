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
 * Looks after the consumer's side of the partitions that are fetched directly, which it has
 * assigned and paused.
 */
final class PausedOnConsumer {
    /** By then a fetch that the consumer had in flight has usually been answered. */
    private static final Duration SETTLING = Duration.ofSeconds(1);

    private final KafkaConsumer<?, ?> consumer;
    private final boolean commitsByItself;
    private final long commitIntervalNanos;

    /** The offset that the consumer knows of each. */
    private final Map<Cursor, Long> told = new HashMap<>();

    /** Since when those that the consumer has read are paused. */
    private final Map<Cursor, Long> withLeftovers = new HashMap<>();

    private long lastTold = System.nanoTime();

    PausedOnConsumer(KafkaConsumer<?, ?> consumer, Properties properties) {
        ConsumerConfig config = new ConsumerConfig(properties, false) {};
        this.consumer = consumer;
        this.commitsByItself = config.getBoolean(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG);
        this.commitIntervalNanos =
                Duration.ofMillis(config.getInt(ConsumerConfig.AUTO_COMMIT_INTERVAL_MS_CONFIG))
                        .toNanos();
    }

    void add(Cursor cursor, boolean wasRead) {
        consumer.pause(Set.of(cursor.partition()));
        told.put(cursor, cursor.position().offset());
        if (wasRead) {
            withLeftovers.put(cursor, System.nanoTime());
        }
    }

    void remove(Cursor cursor) {
        told.remove(cursor);
        withLeftovers.remove(cursor);
    }

    /** Does what is due. */
    void tend() {
        long now = System.nanoTime();
        for (Map.Entry<Cursor, Long> since : Map.copyOf(withLeftovers).entrySet()) {
            if (now - since.getValue() > SETTLING.toNanos()) {
                dropLeftovers(since.getKey());
            }
        }
        // The consumer logs each seek.
        if (now - lastTold > commitIntervalNanos) {
            lastTold = now;
            tellPositions();
        }
    }

    /** A consumer keeps what it has fetched of a paused partition, until that is unassigned. */
    private void dropLeftovers(Cursor cursor) {
        withLeftovers.remove(cursor);
        Set<TopicPartition> all = consumer.assignment();
        Set<TopicPartition> others = new HashSet<>(all);
        others.remove(cursor.partition());
        consumer.assign(others);
        consumer.assign(all);
        consumer.pause(Set.of(cursor.partition()));
        tell(cursor);
    }

    /** Brings a consumer with {@code enable.auto.commit} up to date. */
    void tellPositions() {
        for (Cursor cursor : List.copyOf(told.keySet())) {
            if (commitsByItself
                    && !Long.valueOf(cursor.position().offset()).equals(told.get(cursor))) {
                tell(cursor);
            }
        }
    }

    /** With an epoch, the consumer would commit nothing until it had validated that. */
    private void tell(Cursor cursor) {
        consumer.seek(cursor.partition(), cursor.position().offset());
        told.put(cursor, cursor.position().offset());
    }
}
