package io.flinkgpu.kafka;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Properties;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaSinkBuilder;
import org.apache.flink.table.data.RowData;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link GpuKafkaSink}. It needs the servers and a topic. A method that {@link
 * KafkaSinkBuilder} has too means the same here.
 */
@PublicEvolving
public final class GpuKafkaSinkBuilder {
    private final Properties properties = new Properties();
    private @Nullable String topic;
    private List<String> keyColumns = List.of();
    private JsonFormat format = JsonFormat.defaults();
    private DeliveryGuarantee guarantee = DeliveryGuarantee.AT_LEAST_ONCE;
    private @Nullable String transactionalIdPrefix;

    GpuKafkaSinkBuilder() {}

    public GpuKafkaSinkBuilder setBootstrapServers(String bootstrapServers) {
        return setProperty(ProducerConfig.BOOTSTRAP_SERVERS_CONFIG, bootstrapServers);
    }

    public GpuKafkaSinkBuilder setTopic(String topic) {
        this.topic = requireNonNull(topic);
        return this;
    }

    /** Also writes these columns, as a JSON object, into each message's key. */
    public GpuKafkaSinkBuilder setKeyColumns(String... columns) {
        this.keyColumns = List.of(columns);
        return this;
    }

    /** By default, {@link JsonFormat#defaults}. */
    public GpuKafkaSinkBuilder setFormat(JsonFormat format) {
        this.format = requireNonNull(format);
        return this;
    }

    /** By default, at least once. Exactly once needs a transactional id prefix, and checkpoints. */
    public GpuKafkaSinkBuilder setDeliveryGuarantee(DeliveryGuarantee guarantee) {
        this.guarantee = requireNonNull(guarantee);
        return this;
    }

    /** It must differ from that of every other sink that writes to the same Kafka cluster. */
    public GpuKafkaSinkBuilder setTransactionalIdPrefix(String prefix) {
        this.transactionalIdPrefix = requireNonNull(prefix);
        return this;
    }

    /** A property of the Kafka producer. */
    public GpuKafkaSinkBuilder setProperty(String key, String value) {
        properties.setProperty(key, value);
        return this;
    }

    public GpuKafkaSinkBuilder setKafkaProducerConfig(Properties properties) {
        this.properties.putAll(properties);
        return this;
    }

    public GpuKafkaSink build() {
        String target = requireNonNull(topic, "The sink needs a topic: call setTopic.");
        requireNonNull(
                properties.get(ProducerConfig.BOOTSTRAP_SERVERS_CONFIG),
                "The sink needs servers: call setBootstrapServers.");
        KafkaSinkBuilder<RowData> official =
                KafkaSink.<RowData>builder()
                        .setKafkaProducerConfig(properties)
                        .setDeliveryGuarantee(guarantee);
        if (transactionalIdPrefix != null) {
            official.setTransactionalIdPrefix(transactionalIdPrefix);
        } else if (guarantee == DeliveryGuarantee.EXACTLY_ONCE) {
            throw new IllegalStateException(
                    "Exactly once needs a transactional id prefix: call setTransactionalIdPrefix.");
        }
        List<String> keys = keyColumns;
        Configuration options = format.options();
        return new GpuKafkaSink(
                schema ->
                        official.setRecordSerializer(
                                        new JsonRecordSerializer(target, schema, keys, options))
                                .build(),
                target);
    }
}
