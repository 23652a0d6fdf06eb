package io.flinkgpu.kafka;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.table.Schemas;
import java.util.List;
import java.util.Properties;
import java.util.function.Function;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaPartitioner;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaSinkBuilder;
import org.apache.flink.streaming.connectors.kafka.partitioner.FlinkFixedPartitioner;
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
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
    private @Nullable RowType schema;
    private KafkaFormat format = JsonFormat.defaults();

    /** Gives the key, for the format of the value. */
    private Function<KafkaFormat, @Nullable KeySpec> key = any -> null;

    private @Nullable KafkaPartitioner<RowData> partitioner;
    private boolean upserts;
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

    /** Also writes these columns into each message's key, in the format of its value. */
    public GpuKafkaSinkBuilder setKeyColumns(String... columns) {
        List<String> names = List.of(columns);
        this.key =
                same -> names.isEmpty() ? null : new KeySpec(same, ValueFieldsStrategy.ALL, names);
        return this;
    }

    /**
     * Writes these columns into each message's key, as {@code key.format} does for a table.
     *
     * @param valueFields whether the value has them too
     */
    public GpuKafkaSinkBuilder setKey(
            KafkaFormat format, ValueFieldsStrategy valueFields, String... columns) {
        KeySpec spec = new KeySpec(format, valueFields, List.of(columns));
        this.key = any -> spec;
        return this;
    }

    /** That of the messages' values. By default, {@link JsonFormat#defaults}. */
    public GpuKafkaSinkBuilder setFormat(KafkaFormat format) {
        this.format = requireNonNull(format);
        return this;
    }

    public GpuKafkaSinkBuilder setFormat(JsonFormat format) {
        return setFormat((KafkaFormat) format);
    }

    /**
     * The stream's columns as DDL spells them, to say which are NOT NULL in an Avro schema. By
     * default, none is.
     */
    public GpuKafkaSinkBuilder setSchema(String columns) {
        this.schema = Schemas.parseAsDeclared(columns);
        return this;
    }

    /**
     * Such as {@link FlinkFixedPartitioner}. By default the producer chooses, by the key if there
     * is one.
     */
    public GpuKafkaSinkBuilder setPartitioner(KafkaPartitioner<RowData> partitioner) {
        this.partitioner = requireNonNull(partitioner);
        return this;
    }

    /**
     * Takes updates, as {@code upsert-kafka} does: a delete is a tombstone. Of a key's rows the
     * latest stands for it, so the rows of an updating stream are kept in table state.
     */
    public GpuKafkaSinkBuilder setUpserts() {
        this.upserts = true;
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
        KeySpec spec = key.apply(format);
        checkState(spec != null || !upserts, "Upserts need a key: call setKey or setKeyColumns.");
        return new GpuKafkaSink(
                official,
                new GpuKafkaSink.Settings(target, schema, spec, format, partitioner, upserts));
    }
}
