package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.internals.PrivateField;
import io.flinkgpu.kafka.sink.encode.MessagePart;
import io.flinkgpu.kafka.sink.encode.PreparedSerializer;
import io.flinkgpu.kafka.sink.encode.RecordLayout;
import java.io.Serializable;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Reads and changes the private settings of a {@code KafkaSink} that Flink's planner or {@code
 * GpuKafkaSink} has built. It knows the connector's classes only by name, since they may come with
 * the job and so from another class loader. The record serializers of both kinds of sink have
 * private fields of the same names.
 */
final class StockSink {
    /** The record serializer of {@code GpuKafkaSink}, which is in a linked package. */
    private static final String STREAM_SERIALIZER =
            "io.flinkgpu.kafka.sink.producer.RowRecordSerializer";

    private static final String FIXED_PARTITIONER =
            "org.apache.flink.streaming.connectors.kafka.partitioner.FlinkFixedPartitioner";

    /**
     * Kafka's class names are matched as suffixes, since flink-sql-connector-kafka relocates them.
     */
    private static final String ROUND_ROBIN =
            "org.apache.kafka.clients.producer.RoundRobinPartitioner";

    private static final String PLAIN_SERIALIZER =
            "org.apache.kafka.common.serialization.ByteArraySerializer";

    /** This and {@link #TIMESTAMP} are ordinals of the connector's {@code WritableMetadata}. */
    private static final int HEADERS = 1;

    private static final int TIMESTAMP = 2;

    /** The {@code KafkaSink} itself, without the wrapper that buffers upserts. */
    final Sink<?> kafkaSink;

    final SinkSettings.@Nullable Buffering buffering;

    private final Object records;
    private final Properties producer;

    StockSink(Sink<?> sink) {
        if (sink.getClass().getSimpleName().equals("ReducingUpsertSink")) {
            Object mode = ConnectorMembers.FLUSH_MODE.read(sink);
            buffering =
                    new SinkSettings.Buffering(
                            ConnectorMembers.FLUSH_ROWS.read(mode),
                            ConnectorMembers.FLUSH_MILLIS.read(mode));
            kafkaSink = ConnectorMembers.WRAPPED_SINK.read(sink);
        } else {
            buffering = null;
            kafkaSink = sink;
        }
        records = ConnectorMembers.RECORD_SERIALIZER.read(kafkaSink);
        producer = ConnectorMembers.PRODUCER_PROPERTIES.read(kafkaSink);
    }

    /**
     * Returns the key's or the value's serializer, if the records have that part.
     *
     * @param field {@link ConnectorMembers#KEY_SERIALIZER} or {@link
     *     ConnectorMembers#VALUE_SERIALIZER}
     */
    @SuppressWarnings("unchecked") // The connector declares it so.
    Optional<MessagePart> part(PrivateField<?> field, List<Integer> columns) {
        return field.find(records)
                .map(format -> new MessagePart((SerializationSchema<RowData>) format, columns));
    }

    /**
     * Replaces the key's or the value's serializer by a {@link PreparedSerializer} that wraps it.
     */
    PreparedSerializer prepare(
            PrivateField<? super PreparedSerializer> field, MessagePart part, RowType schema) {
        PreparedSerializer prepared = new PreparedSerializer(part, schema);
        field.write(records, prepared);
        return prepared;
    }

    RecordLayout layout(RowType schema) {
        // Only the record serializer of a SQL table has metadata.
        Optional<int[]> metadata =
                records.getClass().getName().equals(STREAM_SERIALIZER)
                        ? Optional.empty()
                        : ConnectorMembers.METADATA_POSITIONS.find(records);
        return new RecordLayout(
                schema.getFieldCount(),
                ConnectorMembers.UPSERT_MODE.read(records),
                metadata.map(positions -> positions[TIMESTAMP]).orElse(RecordLayout.ABSENT),
                metadata.map(positions -> positions[HEADERS]).orElse(RecordLayout.ABSENT));
    }

    /** Returns the reason why this sink's settings rule out the direct produce, if they do. */
    Optional<String> whyNoDirectProduce() {
        if (topic().isEmpty()) {
            return Optional.of("each row names its topic");
        } else if (partitioner()
                        .filter(found -> !found.getClass().getName().equals(FIXED_PARTITIONER))
                        .isPresent()
                || namesOtherClass("partitioner.class", ROUND_ROBIN)) {
            return Optional.of("it has a custom partitioner");
        } else if (!classNames("interceptor.classes").isEmpty()) {
            return Optional.of("its producer has interceptors");
        } else if (namesOtherClass("key.serializer", PLAIN_SERIALIZER)
                || namesOtherClass("value.serializer", PLAIN_SERIALIZER)) {
            return Optional.of("its producer has a custom key.serializer or value.serializer");
        }
        return Optional.empty();
    }

    /**
     * Returns the settings of the direct produce, and gives the producer the defaults that suit
     * large record batches. Call it only if there is no {@link #whyNoDirectProduce}.
     */
    SinkSettings.Direct useDirectProduce() {
        // Kafka's default of 128 KiB would limit the bytes in flight to a broker to less than one
        // record batch.
        producer.putIfAbsent("send.buffer.bytes", "-1");
        return new SinkSettings.Direct(topic().orElseThrow(), partitioner().orElse(null));
    }

    private Optional<String> topic() {
        return ConnectorMembers.TOPICS
                .find(records)
                .filter(topics -> topics.size() == 1)
                .map(topics -> (String) topics.iterator().next());
    }

    private Optional<Serializable> partitioner() {
        return ConnectorMembers.PARTITIONER.find(records);
    }

    private boolean namesOtherClass(String property, String stockClass) {
        return classNames(property).stream().anyMatch(name -> !name.endsWith(stockClass));
    }

    /**
     * Returns the class names in a producer property, which may be a name, a class or a list of
     * them.
     */
    private List<String> classNames(String property) {
        Object value = producer.getOrDefault(property, List.of());
        return (value instanceof List<?> list ? list : List.of(value))
                .stream()
                        .map(
                                each ->
                                        each instanceof Class<?> type
                                                ? type.getName()
                                                : each.toString().strip())
                        .filter(name -> !name.isEmpty())
                        .toList();
    }
}
