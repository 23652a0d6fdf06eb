package io.flinkgpu.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.source.KafkaTableSource;
import io.flinkgpu.kafka.source.MessageLayout;
import io.flinkgpu.kafka.source.Metadata;
import io.flinkgpu.operators.api.GpuStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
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
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.OutputTag;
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
    private KafkaFormat format = JsonFormat.defaults();
    private @Nullable KeySpec key;
    private final List<Map.Entry<String, Metadata>> metadata = new ArrayList<>();
    private @Nullable OutputTag<UndecodableMessage> undecodable;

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
     * max.partition.fetch.bytes} is 8 MiB and {@code receive.buffer.bytes} is the system's.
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
        this.schema = Schemas.parseAsDeclared(columns);
        return this;
    }

    /** The columns as the fields of a ROW. */
    public GpuKafkaSourceBuilder setSchema(DataType row) {
        this.schema = Schemas.asDeclared(row.getLogicalType());
        return this;
    }

    /** That of the messages' values. By default, {@link JsonFormat#defaults}. */
    public GpuKafkaSourceBuilder setFormat(KafkaFormat format) {
        this.format = requireNonNull(format);
        return this;
    }

    public GpuKafkaSourceBuilder setFormat(JsonFormat format) {
        return setFormat((KafkaFormat) format);
    }

    /**
     * Reads these columns of the schema from each message's key, as {@code key.format} does for a
     * table.
     *
     * @param valueFields whether the value has them too, and is then where they are taken from
     */
    public GpuKafkaSourceBuilder setKey(
            KafkaFormat format, ValueFieldsStrategy valueFields, String... columns) {
        this.key = new KeySpec(format, valueFields, List.of(columns));
        return this;
    }

    /**
     * Adds a column behind those of the schema.
     *
     * @param metadataKey as for a table: {@code topic}, {@code partition}, {@code offset}, {@code
     *     timestamp}, {@code timestamp-type}, {@code leader-epoch} or {@code headers}
     */
    public GpuKafkaSourceBuilder addMetadataColumn(String name, String metadataKey) {
        Metadata found =
                Metadata.of(metadataKey)
                        .orElseThrow(
                                () ->
                                        new ValidationException(
                                                String.format(
                                                        "Kafka has no metadata '%s'. It has %s.",
                                                        metadataKey,
                                                        Arrays.stream(Metadata.values())
                                                                .map(Metadata::key)
                                                                .toList())));
        metadata.add(Map.entry(name, found));
        return this;
    }

    /**
     * Sends a message that cannot be decoded to a side output, where it would fail the job or be
     * skipped. The job must read that, by {@link GpuStream#getSideOutput}.
     */
    public GpuKafkaSourceBuilder setUndecodableOutput(OutputTag<UndecodableMessage> tag) {
        // An anonymous tag holds the object that it was made in.
        this.undecodable = new OutputTag<>(tag.getId(), tag.getTypeInfo());
        return this;
    }

    public GpuKafkaSource build() {
        MessageLayout layout =
                layout(requireNonNull(schema, "The source needs a schema: call setSchema."));
        // The official source insists on a deserializer, which only its own reader would use.
        KafkaSourceBuilder<String> official =
                KafkaSource.<String>builder()
                        .setValueOnlyDeserializer(new SimpleStringSchema())
                        .setStartingOffsets(startingOffsets)
                        .setProperties(properties);
        steps.forEach(step -> step.accept(official));
        KafkaSource<String> built = official.build();
        return new GpuKafkaSource(
                new KafkaTableSource.Settings(
                        built, readerProperties(built), rackId, layout, undecodable != null),
                undecodable);
    }

    private MessageLayout layout(RowType declared) {
        List<String> names = new ArrayList<>(declared.getFieldNames());
        List<LogicalType> types = new ArrayList<>(Schemas.normalize(declared).getChildren());
        for (Map.Entry<String, Metadata> column : metadata) {
            names.add(column.getKey());
            types.add(column.getValue().type());
        }
        return new MessageLayout(
                Schemas.of(names, types),
                key == null ? null : part(key.format(), declared, key.columns(declared)),
                part(format, declared, KeySpec.valueColumns(key, declared)),
                metadata.stream().map(Map.Entry::getValue).toList(),
                false);
    }

    private static MessageLayout.Part part(
            KafkaFormat format, RowType declared, List<Integer> columns) {
        return new MessageLayout.Part(
                format.stock().deserializer(KeySpec.fields(declared, columns)), columns);
    }

    private GpuKafkaSourceBuilder step(Consumer<KafkaSourceBuilder<String>> step) {
        steps.add(step);
        return this;
    }

    /** What the official builder gives its own reader, but for the deserializers. */
    private Properties readerProperties(KafkaSource<?> official) {
        Properties all = new Properties();
        all.putAll(properties);

        all.putIfAbsent(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, "false");
        all.put(
                ConsumerConfig.AUTO_OFFSET_RESET_CONFIG,
                ConnectorMembers.CONSUMER_PROPERTIES
                        .read(official)
                        .get(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG));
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
