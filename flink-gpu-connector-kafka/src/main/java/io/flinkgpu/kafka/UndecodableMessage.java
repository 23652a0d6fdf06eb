package io.flinkgpu.kafka;

import java.util.Arrays;
import org.apache.flink.annotation.PublicEvolving;
import org.jspecify.annotations.Nullable;

/**
 * A Kafka record that gave no row, because its format rejected the key or the value. Flink treats
 * this type as a POJO.
 *
 * @param timestamp the record's timestamp, in epoch milliseconds
 * @param cause a description of what is wrong with the message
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
