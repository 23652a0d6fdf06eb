package io.flinkgpu.core.internals;

import java.io.Serializable;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.connector.sink2.Sink;

/**
 * The private members of Flink's Kafka connector. A field whose type is the connector's or Kafka's
 * is declared as an Object here, since a job may bring those classes itself.
 */
@Internal
@SuppressWarnings("rawtypes") // A class literal has no type arguments.
public final class ConnectorMembers {
    private static final String SOURCE = "org.apache.flink.connector.kafka.source.";
    private static final String SINK = "org.apache.flink.connector.kafka.sink.";
    private static final String TABLE = "org.apache.flink.streaming.connectors.kafka.table.";

    // The source.
    public static final PrivateField<Properties> CONSUMER_PROPERTIES =
            PrivateField.of("props", Properties.class, SOURCE + "KafkaSource");
    public static final PrivateField<Object> RECORD_DESERIALIZER =
            PrivateField.of("deserializationSchema", Object.class, SOURCE + "KafkaSource");
    public static final PrivateField<Object> SUBSCRIBER =
            PrivateField.of("subscriber", Object.class, SOURCE + "KafkaSource");
    public static final PrivateField<Object> START =
            PrivateField.of("startingOffsetsInitializer", Object.class, SOURCE + "KafkaSource");
    public static final PrivateField<Object> STOP =
            PrivateField.of("stoppingOffsetsInitializer", Object.class, SOURCE + "KafkaSource");
    public static final PrivateField<Map> STOPPING_OFFSETS =
            PrivateField.of(
                    "stoppingOffsets", Map.class, SOURCE + "reader.KafkaPartitionSplitReader");

    // The sink and its writer.
    public static final PrivateField<Object> RECORD_SERIALIZER =
            PrivateField.of("recordSerializer", Object.class, SINK + "KafkaSink");
    public static final PrivateField<Properties> PRODUCER_PROPERTIES =
            PrivateField.of(
                    "kafkaProducerConfig",
                    Properties.class,
                    SINK + "KafkaSink",
                    SINK + "KafkaWriter");
    public static final PrivateField<Object> DELIVERY_GUARANTEE =
            PrivateField.of("deliveryGuarantee", Object.class, SINK + "KafkaWriter");
    public static final PrivateField<Object> DELIVERY_CALLBACK =
            PrivateField.of("deliveryCallback", Object.class, SINK + "KafkaWriter");
    public static final PrivateField<Object> SINK_CONTEXT =
            PrivateField.of("kafkaSinkContext", Object.class, SINK + "KafkaWriter");
    public static final PrivateField<Object> CURRENT_PRODUCER =
            PrivateField.of("currentProducer", Object.class, SINK + "KafkaWriter");
    public static final PrivateMethod CHECK_ASYNC_EXCEPTION =
            new PrivateMethod("checkAsyncException", 0, SINK + "KafkaWriter");

    // How a SQL source turns Kafka records into rows.
    public static final PrivateField<DeserializationSchema> KEY_DESERIALIZER =
            PrivateField.of(
                    "keyDeserialization",
                    DeserializationSchema.class,
                    TABLE + "DynamicKafkaDeserializationSchema");
    public static final PrivateField<DeserializationSchema> VALUE_DESERIALIZER =
            PrivateField.of(
                    "valueDeserialization",
                    DeserializationSchema.class,
                    TABLE + "DynamicKafkaDeserializationSchema");
    public static final PrivateField<Object> OUTPUT_COLLECTOR =
            PrivateField.of(
                    "outputCollector", Object.class, TABLE + "DynamicKafkaDeserializationSchema");
    public static final PrivateField<int[]> KEY_COLUMNS =
            PrivateField.of(
                    "keyProjection",
                    int[].class,
                    TABLE + "DynamicKafkaDeserializationSchema$OutputProjectionCollector",
                    TABLE + "KafkaDynamicSink");
    public static final PrivateField<int[]> VALUE_COLUMNS =
            PrivateField.of(
                    "valueProjection",
                    int[].class,
                    TABLE + "DynamicKafkaDeserializationSchema$OutputProjectionCollector",
                    TABLE + "KafkaDynamicSink");
    public static final PrivateField<Boolean> UPSERT_MODE =
            PrivateField.of(
                    "upsertMode",
                    Boolean.class,
                    TABLE + "DynamicKafkaDeserializationSchema",
                    TABLE + "DynamicKafkaRecordSerializationSchema");

    // How a SQL sink turns rows into Kafka records.
    public static final PrivateField<SerializationSchema> KEY_SERIALIZER =
            PrivateField.of(
                    "keySerialization",
                    SerializationSchema.class,
                    TABLE + "DynamicKafkaRecordSerializationSchema");
    public static final PrivateField<SerializationSchema> VALUE_SERIALIZER =
            PrivateField.of(
                    "valueSerialization",
                    SerializationSchema.class,
                    TABLE + "DynamicKafkaRecordSerializationSchema");
    public static final PrivateField<int[]> METADATA_POSITIONS =
            PrivateField.of(
                    "metadataPositions",
                    int[].class,
                    TABLE + "DynamicKafkaRecordSerializationSchema");
    public static final PrivateField<Set> TOPICS =
            PrivateField.of("topics", Set.class, TABLE + "DynamicKafkaRecordSerializationSchema");
    public static final PrivateField<Serializable> PARTITIONER =
            PrivateField.of(
                    "partitioner",
                    Serializable.class,
                    TABLE + "DynamicKafkaRecordSerializationSchema");

    // The buffer of sink.buffer-flush.
    public static final PrivateField<Sink> WRAPPED_SINK =
            PrivateField.of("wrappedSink", Sink.class, TABLE + "ReducingUpsertSink");
    public static final PrivateField<Object> FLUSH_MODE =
            PrivateField.of("bufferFlushMode", Object.class, TABLE + "ReducingUpsertSink");
    public static final PrivateField<Integer> FLUSH_ROWS =
            PrivateField.of("batchSize", Integer.class, TABLE + "SinkBufferFlushMode");
    public static final PrivateField<Long> FLUSH_MILLIS =
            PrivateField.of("batchIntervalMs", Long.class, TABLE + "SinkBufferFlushMode");

    private ConnectorMembers() {}
}
