package io.flinkgpu.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.FormatFactories;
import io.flinkgpu.kafka.JsonFormat;
import io.flinkgpu.kafka.KafkaFormat;
import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionWithException;

/**
 * How the events lie in a topic.
 *
 * @param format as a table names it
 * @param compression as a producer names it
 * @param columns those of an event, which only a format other than JSON needs
 */
record EventEncoding(String format, String compression, String columns) {
    static final String JSON = "json";

    static EventEncoding json(String compression) {
        return new EventEncoding(JSON, compression, "");
    }

    /** Turns an event's JSON into its message, as Flink's sink would. One thread uses it. */
    @SuppressWarnings("NullAway") // These formats do not use their context.
    FunctionWithException<String, byte[], IOException> newEncoder() throws Exception {
        if (format.equals(JSON)) {
            return json -> json.getBytes(UTF_8);
        }
        RowType schema = Schemas.parse(columns);
        DeserializationSchema<RowData> reader =
                FormatFactories.deserializer(JsonFormat.defaults(), schema);
        SerializationSchema<RowData> writer =
                FormatFactories.serializer(KafkaFormat.of(format, Map.of()), schema, "");
        reader.open(null);
        writer.open(null);
        return json -> writer.serialize(reader.deserialize(json.getBytes(UTF_8)));
    }
}
