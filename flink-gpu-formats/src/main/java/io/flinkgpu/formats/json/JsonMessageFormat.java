package io.flinkgpu.formats.json;

import io.flinkgpu.formats.spi.MessageFormat;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.MessageWriter;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Flink's {@code json} format, with the kernels json.cu and json_out.cu. */
@Internal
public final class JsonMessageFormat implements MessageFormat {
    @Override
    public List<String> identifiers() {
        return List.of("json");
    }

    @Override
    public void checkSchema(RowType schema) {
        FlinkJson.checkSchema(schema);
    }

    @Override
    public Optional<MessageReader> readerFor(DeserializationSchema<RowData> stock, RowType schema) {
        return MessageFormat.isFlinkFormatClass(
                                stock, "json.JsonParserRowDataDeserializationSchema")
                        || MessageFormat.isFlinkFormatClass(
                                stock, "json.JsonRowDataDeserializationSchema")
                ? Optional.of(JsonReader.forDeserializer(stock, schema))
                : Optional.empty();
    }

    @Override
    public Optional<MessageWriter> writerFor(SerializationSchema<RowData> stock) {
        return MessageFormat.isFlinkFormatClass(stock, "json.JsonRowDataSerializationSchema")
                ? Optional.of(JsonWriter.forSerializer(stock))
                : Optional.empty();
    }
}
