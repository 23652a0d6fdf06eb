package io.flinkgpu.kafka.source;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.kafka.json.FlinkJson;
import java.util.List;
import java.util.Properties;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;
import org.apache.flink.formats.json.JsonParserRowDataDeserializationSchema;
import org.apache.flink.formats.json.JsonRowDataDeserializationSchema;
import org.apache.flink.table.types.logical.RowType;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Takes over the source that Flink has built for a Kafka table. Its settings come from that source
 * and not from the table's options, so none that Flink honours can be missed.
 */
@Internal
public final class StockTableSource {
    private StockTableSource() {}

    /**
     * The settings of a GPU source that reads the same.
     *
     * @param schema the table's physical columns, and then its metadata columns
     * @throws UnsupportedOperationException with the reason, if only the stock source can read it
     */
    public static KafkaTableSource.Settings settingsOf(
            Source<?, ?, ?> source, RowType schema, List<String> metadataKeys) {
        if (!isOfOurConnector(source)) {
            throw new UnsupportedOperationException(
                    "its Kafka connector is another copy than the one beside flink-gpu");
        }
        Object records = PrivateFields.read(source, "deserializationSchema", Object.class);
        Object values = PrivateFields.read(records, "valueDeserialization", Object.class);
        if (PrivateFields.find(records, "keyDeserialization", Object.class).isPresent()) {
            throw new UnsupportedOperationException(
                    "it has a key.format, and the GPU source reads only values");
        } else if (values.getClass() == JsonRowDataDeserializationSchema.class) {
            throw new UnsupportedOperationException(
                    "json.decode.json-parser.enabled is false, and the GPU decodes as that parser"
                            + " does");
        } else if (values.getClass() != JsonParserRowDataDeserializationSchema.class) {
            throw new UnsupportedOperationException(
                    "its format is not json, which is the one that the GPU decodes");
        }
        FlinkJson.checkSchema(schema);
        Configuration format =
                new Configuration()
                        .set(
                                JsonFormatOptions.FAIL_ON_MISSING_FIELD,
                                PrivateFields.read(values, "failOnMissingField", Boolean.class))
                        .set(
                                JsonFormatOptions.IGNORE_PARSE_ERRORS,
                                PrivateFields.read(values, "ignoreParseErrors", Boolean.class))
                        .set(
                                JsonFormatOptions.TIMESTAMP_FORMAT,
                                PrivateFields.read(values, "timestampFormat", TimestampFormat.class)
                                                == TimestampFormat.SQL
                                        ? JsonFormatOptionsUtil.SQL
                                        : JsonFormatOptionsUtil.ISO_8601);

        Properties properties = new Properties();
        properties.putAll(PrivateFields.read(source, "props", Properties.class));
        // These are the official builder's defaults, and no choice of the table's.
        properties.remove(
                ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG,
                ByteArrayDeserializer.class.getName());
        properties.remove(
                ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG,
                ByteArrayDeserializer.class.getName());
        KafkaTableSource.tune(properties);
        List<Metadata> metadata =
                metadataKeys.stream()
                        .map(
                                key ->
                                        Metadata.of(key)
                                                .orElseThrow(
                                                        () ->
                                                                new UnsupportedOperationException(
                                                                        "the GPU source does not"
                                                                            + " read the metadata "
                                                                                + key)))
                        .toList();
        return new KafkaTableSource.Settings(
                (KafkaSource<?>) source, properties, () -> "", schema, metadata, format);
    }

    /**
     * A job may bring a connector of its own, and flink-sql-connector-kafka relocates Kafka's
     * classes.
     */
    private static boolean isOfOurConnector(Source<?, ?, ?> source) {
        try {
            return source.getClass() == KafkaSource.class
                    && KafkaPartitionSplit.class.getMethod("getTopicPartition").getReturnType()
                            == TopicPartition.class;
        } catch (NoSuchMethodException | LinkageError e) {
            return false;
        }
    }
}
