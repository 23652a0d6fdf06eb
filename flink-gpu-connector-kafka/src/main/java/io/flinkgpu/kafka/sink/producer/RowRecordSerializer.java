package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.kafka.link.LinkedSerializationProxy;
import io.flinkgpu.kafka.sink.encode.MessagePart;
import java.util.List;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaPartitioner;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.utils.ProjectedRowData;
import org.apache.flink.types.RowKind;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/**
 * The record serializer of a {@code GpuKafkaSink}, which makes one Kafka record of each row. It
 * leaves the timestamp to Kafka, since an old event time could make the broker delete the record at
 * once.
 */
@Internal
public final class RowRecordSerializer implements KafkaRecordSerializationSchema<RowData> {
    private static final long serialVersionUID = 1L;

    // These five fields are read by name through ConnectorMembers, as are the fields of the same
    // names in Flink's record serializer for tables. Do not rename or remove them.
    @SuppressWarnings("UnusedVariable")
    private final Set<String> topics;

    private final @Nullable KafkaPartitioner<RowData> partitioner;
    private final boolean upsertMode;
    private final @Nullable SerializationSchema<RowData> keySerialization;
    private final SerializationSchema<RowData> valueSerialization;

    private final String topic;
    private final List<Integer> keyColumns;
    private final List<Integer> valueColumns;
    private final transient ProjectedRowData keyFields;
    private final transient ProjectedRowData valueFields;

    /**
     * Creates a serializer.
     *
     * @param key null if the records have no key
     * @param upserts whether a delete is written as a tombstone
     */
    public RowRecordSerializer(
            String topic,
            @Nullable MessagePart key,
            MessagePart value,
            @Nullable KafkaPartitioner<RowData> partitioner,
            boolean upserts) {
        this.topic = topic;
        this.topics = Set.of(topic);
        this.keyColumns = key == null ? List.of() : key.columns();
        this.valueColumns = value.columns();
        this.keyFields = projection(keyColumns);
        this.valueFields = projection(valueColumns);
        this.partitioner = partitioner;
        this.upsertMode = upserts;
        this.keySerialization = key == null ? null : key.format();
        this.valueSerialization = value.format();
    }

    /**
     * Returns the serialization proxy, with the current key and value serializers. The rewrite of
     * the sink may have replaced those that the constructor was given.
     */
    private Object writeReplace() {
        return new LinkedSerializationProxy(
                KafkaSink.class,
                getClass(),
                topic,
                keySerialization == null ? null : new MessagePart(keySerialization, keyColumns),
                new MessagePart(valueSerialization, valueColumns),
                partitioner,
                upsertMode);
    }

    private static ProjectedRowData projection(List<Integer> columns) {
        return ProjectedRowData.from(columns.stream().mapToInt(Integer::intValue).toArray());
    }

    @Override
    public void open(
            SerializationSchema.InitializationContext context, KafkaSinkContext sinkContext)
            throws Exception {
        if (keySerialization != null) {
            keySerialization.open(context);
        }
        valueSerialization.open(context);
        if (partitioner != null) {
            partitioner.open(
                    sinkContext.getParallelInstanceId(),
                    sinkContext.getNumberOfParallelInstances());
        }
    }

    @Override
    @SuppressWarnings("NullAway") // A partitioner takes a null key or value.
    public ProducerRecord<byte[], byte[]> serialize(
            RowData row, KafkaSinkContext context, Long eventTime) {
        byte[] key =
                keySerialization == null
                        ? null
                        : keySerialization.serialize(keyFields.replaceRow(row));
        byte[] value =
                upsertMode && row.getRowKind() == RowKind.DELETE
                        ? null
                        : valueSerialization.serialize(valueFields.replaceRow(row));
        Integer partition =
                partitioner == null
                        ? null
                        : partitioner.partition(
                                row, key, value, topic, context.getPartitionsForTopic(topic));
        return new ProducerRecord<>(topic, partition, key, value);
    }
}
