package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.kafka.sink.encode.Routing;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.flink.connector.kafka.sink.KafkaPartitioner;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.PartitionInfo;
import org.jspecify.annotations.Nullable;

/** Chooses partitions as the stock sink does with the same settings. */
final class PartitionChoice {
    private final String topic;
    private final boolean byKey;
    private final boolean roundRobin;
    private final @Nullable KafkaPartitioner<?> fixed;
    private final KafkaRecordSerializationSchema.KafkaSinkContext context;

    /** The partitions for rows that may go to any: those with a leader, if there are such. */
    private List<Integer> available = List.of();

    /** It starts at random, so that the subtasks do not all write to one partition at a time. */
    private long turn = ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE);

    /** The producer has no {@code partitioner.class} but Kafka's {@code RoundRobinPartitioner}. */
    PartitionChoice(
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
     * @param known the topic's partitions, by the producer's current metadata
     */
    Routing route(List<PartitionInfo> known, int rows) {
        List<PartitionInfo> led =
                known.stream().filter(partition -> partition.leader() != null).toList();
        available =
                (led.isEmpty() ? known : led)
                        .stream().map(PartitionInfo::partition).sorted().toList();
        if (fixed != null) {
            return Routing.ANY;
        } else if (roundRobin) {
            Routing routing = new Routing(available, (int) (turn % available.size()));
            turn += rows;
            return routing;
        }
        return byKey ? Routing.byKey(known.size()) : Routing.ANY;
    }

    /**
     * The partition of the next batch whose rows may go to any. Like Kafka's producer, it moves on
     * after each batch.
     */
    @SuppressWarnings("NullAway") // The fixed partitioner reads neither the row nor its messages.
    int next() {
        return fixed != null
                ? fixed.partition(null, null, null, topic, context.getPartitionsForTopic(topic))
                : available.get((int) (turn++ % available.size()));
    }
}
