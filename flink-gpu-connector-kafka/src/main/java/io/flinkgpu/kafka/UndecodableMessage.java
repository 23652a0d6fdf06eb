package io.flinkgpu.kafka;

import java.util.Arrays;
import org.apache.flink.annotation.PublicEvolving;
import org.jspecify.annotations.Nullable;

/**
 * A Kafka message that gave no row, because its format refused it. It is a POJO to Flink.
 *
 * @param timestamp Kafka's, in epoch milliseconds
 * @param cause what is wrong with the message, in words
 * @see GpuKafkaSourceBuilder#setUndecodableOutput
 */
@PublicEvolving
@SuppressWarnings("ArrayRecordComponent") // Flink takes arrays for bytes, and equals compares them.
public record UndecodableMessage(
        String topic,
        int partition,
        long offset,
        long timestamp,
        byte @Nullable [] key,
        byte @Nullable [] value,
        String cause) {

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof UndecodableMessage that && Arrays.deepEquals(parts(), that.parts());
    }

    @Override
    public int hashCode() {
        return Arrays.deepHashCode(parts());
    }

    private @Nullable Object[] parts() {
        return new @Nullable Object[] {topic, partition, offset, timestamp, key, value, cause};
    }

    @Override
    public String toString() {
        return String.format(
                "topic %s, partition %d, offset %d: %s", topic, partition, offset, cause);
    }
}
