package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.kafka.sink.encode.PartitionRouting;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.flink.connector.kafka.sink.KafkaPartitioner;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.PartitionInfo;
import org.jspecify.annotations.Nullable;

/** Chooses partitions as the stock sink does with the same settings. */
final class PartitionChooser {
    private final String topic;
    private final boolean byKey;
    private final boolean roundRobin;
    private final @Nullable KafkaPartitioner<?> fixed;
    private final KafkaRecordSerializationSchema.KafkaSinkContext context;

    /** The partitions for rows that may go to any: those with a leader, or all if none has one. */
    private List<Integer> available = List.of();

    /**
     * The round-robin counter. It starts at random, so that the subtasks do not all write to the
     * same partition at the same time.
     */
    private long turn = ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE);

    /**
     * Creates a chooser. If the producer has a {@code partitioner.class}, it must be Kafka's {@code
     * RoundRobinPartitioner}.
     *
     * @param fixed the sink's {@code FlinkFixedPartitioner}, if it has one
     */
    PartitionChooser(
            String topic,
            ProducerConfig config,
            boolean hasKey,
            @Nullable KafkaPartitioner<?> fixed,
            KafkaRecordSerializationSchema.KafkaSinkContext context) {
        this.topic = topic;
        this.byKey = hasKey && !config.getBoolean(ProducerConfig.PARTITIONER_IGNORE_KEYS_CONFIG);
        this.roundRobin = config.getClass(ProducerConfig.PARTITIONER_CLASS_CONFIG) != null;
        this.fixed = fixed;
        this.context = context;
    }

    /**
     * Returns how the next {@code rows} rows are assigned to partitions.
     *
     * @param known the topic's partitions, by the producer's current metadata
     */
    PartitionRouting route(List<PartitionInfo> known, int rows) {
        List<PartitionInfo> led =
                known.stream().filter(partition -> partition.leader() != null).toList();
        available =
                (led.isEmpty() ? known : led)
                        .stream().map(PartitionInfo::partition).sorted().toList();
        if (fixed != null) {
            return PartitionRouting.ANY;
        } else if (roundRobin) {
            PartitionRouting routing =
                    new PartitionRouting(available, (int) (turn % available.size()));
            turn += rows;
            return routing;
        }
        return byKey ? PartitionRouting.byKey(known.size()) : PartitionRouting.ANY;
    }

    /**
     * Returns the partition for a record batch whose rows may go to any. Without a fixed
     * partitioner, it moves on to another partition after each record batch, as Kafka's producer
     * does.
     */
    @SuppressWarnings("NullAway") // The fixed partitioner reads neither the row nor its messages.
    int next() {
        return fixed != null
                ? fixed.partition(null, null, null, topic, context.getPartitionsForTopic(topic))
                : available.get((int) (turn++ % available.size()));
    }
}
