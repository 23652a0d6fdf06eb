package io.flinkgpu.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.json.FlinkJson;
import io.flinkgpu.kafka.source.KafkaTableSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.KafkaSourceOptions;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.enumerator.subscriber.KafkaSubscriber;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.SerializableSupplier;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link GpuKafkaSource}. It needs the servers, the topics and a schema. A method that
 * {@link KafkaSourceBuilder} has too means the same here, and has the same default.
 */
@PublicEvolving
public final class GpuKafkaSourceBuilder {

    /** Replayed at each build, since an official source shares its builder's properties. */
    private final List<Consumer<KafkaSourceBuilder<String>>> steps = new ArrayList<>();

    private final Properties properties = new Properties();
    private OffsetsInitializer startingOffsets = OffsetsInitializer.earliest();
    private SerializableSupplier<String> rackId = () -> "";
    private @Nullable RowType schema;
    private JsonFormat format = JsonFormat.defaults();

    GpuKafkaSourceBuilder() {}

    public GpuKafkaSourceBuilder setBootstrapServers(String bootstrapServers) {
        return setProperty(ConsumerConfig.BOOTSTRAP_SERVERS_CONFIG, bootstrapServers);
    }

    /** The consumer group, to which each completed checkpoint's offsets are committed. */
    public GpuKafkaSourceBuilder setGroupId(String groupId) {
        return setProperty(ConsumerConfig.GROUP_ID_CONFIG, groupId);
    }

    public GpuKafkaSourceBuilder setTopics(String... topics) {
        return setTopics(List.of(topics));
    }

    public GpuKafkaSourceBuilder setTopics(List<String> topics) {
        List<String> copy = List.copyOf(topics);
        return step(official -> official.setTopics(copy));
    }

    public GpuKafkaSourceBuilder setTopicPattern(Pattern topicPattern) {
        return step(official -> official.setTopicPattern(topicPattern));
    }

    public GpuKafkaSourceBuilder setPartitions(Set<TopicPartition> partitions) {
        Set<TopicPartition> copy = Set.copyOf(partitions);
        return step(official -> official.setPartitions(copy));
    }

    public GpuKafkaSourceBuilder setKafkaSubscriber(KafkaSubscriber subscriber) {
        return step(official -> official.setKafkaSubscriber(subscriber));
    }

    /** By default, the earliest. */
    public GpuKafkaSourceBuilder setStartingOffsets(OffsetsInitializer startingOffsets) {
        this.startingOffsets = requireNonNull(startingOffsets);
        return this;
    }

    public GpuKafkaSourceBuilder setBounded(OffsetsInitializer stoppingOffsets) {
        return step(official -> official.setBounded(stoppingOffsets));
    }

    public GpuKafkaSourceBuilder setUnbounded(OffsetsInitializer stoppingOffsets) {
        return step(official -> official.setUnbounded(stoppingOffsets));
    }

    public GpuKafkaSourceBuilder setClientIdPrefix(String prefix) {
        return setProperty(KafkaSourceOptions.CLIENT_ID_PREFIX.key(), prefix);
    }

    public GpuKafkaSourceBuilder setRackIdSupplier(SerializableSupplier<String> rackId) {
        this.rackId = requireNonNull(rackId);
        return this;
    }

    /**
     * A property of the Kafka consumer, or one of {@link KafkaSourceOptions}. By default, {@code
     * max.partition.fetch.bytes} is 8 MiB, {@code max.poll.records} is 10,000 and {@code
     * receive.buffer.bytes} is the system's.
     */
    public GpuKafkaSourceBuilder setProperty(String key, String value) {
        properties.setProperty(key, value);
        return this;
    }

    public GpuKafkaSourceBuilder setProperties(Properties properties) {
        this.properties.putAll(properties);
        return this;
    }

    /** The columns as DDL spells them, such as {@code id BIGINT, bid ROW<price DECIMAL(9, 2)>}. */
    public GpuKafkaSourceBuilder setSchema(String columns) {
        this.schema = Schemas.parse(columns);
        return this;
    }

    /** The columns as the fields of a ROW. */
    public GpuKafkaSourceBuilder setSchema(DataType row) {
        this.schema = Schemas.normalize(row.getLogicalType());
        return this;
    }

    /** By default, {@link JsonFormat#defaults}. */
    public GpuKafkaSourceBuilder setFormat(JsonFormat format) {
        this.format = requireNonNull(format);
        return this;
    }

    public GpuKafkaSource build() {
        RowType columns = requireNonNull(schema, "The source needs a schema: call setSchema.");
        FlinkJson.checkSchema(columns);
        // The official source insists on a deserializer, which only its own reader would use.
        KafkaSourceBuilder<String> official =
                KafkaSource.<String>builder()
                        .setValueOnlyDeserializer(new SimpleStringSchema())
                        .setStartingOffsets(startingOffsets)
                        .setProperties(properties);
        steps.forEach(step -> step.accept(official));
        return new GpuKafkaSource(
                new KafkaTableSource.Settings(
                        official.build(),
                        readerProperties(),
                        rackId,
                        columns,
                        List.of(),
                        format.options()));
    }

    private GpuKafkaSourceBuilder step(Consumer<KafkaSourceBuilder<String>> step) {
        steps.add(step);
        return this;
    }

    /** What the official builder gives its own reader, which it does not let us see. */
    private Properties readerProperties() {
        Properties all = new Properties();
        all.putAll(properties);
        KafkaTableSource.tune(all);

        all.putIfAbsent(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, "false");
        all.put(
                ConsumerConfig.AUTO_OFFSET_RESET_CONFIG,
                startingOffsets.getAutoOffsetResetStrategy().name().toLowerCase(Locale.ROOT));
        String group = all.getProperty(ConsumerConfig.GROUP_ID_CONFIG);
        all.putIfAbsent(
                KafkaSourceOptions.COMMIT_OFFSETS_ON_CHECKPOINT.key(),
                String.valueOf(group != null));
        all.putIfAbsent(
                KafkaSourceOptions.CLIENT_ID_PREFIX.key(),
                requireNonNullElse(group, "GpuKafkaSource-" + UUID.randomUUID()));
        return all;
    }
}
