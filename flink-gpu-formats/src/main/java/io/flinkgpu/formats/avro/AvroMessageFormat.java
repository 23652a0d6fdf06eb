package io.flinkgpu.formats.avro;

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

/**
 * Flink's {@code avro} and {@code avro-confluent} formats, with the kernels avro.cu and
 * avro_out.cu.
 */
@Internal
public final class AvroMessageFormat implements MessageFormat {
    @Override
    public List<String> identifiers() {
        return List.of("avro", "avro-confluent");
    }

    @Override
    public Optional<MessageReader> readerFor(DeserializationSchema<RowData> stock, RowType schema) {
        return MessageFormat.isFlinkFormatClass(stock, "avro.AvroRowDataDeserializationSchema")
                ? Optional.of(AvroReader.forDeserializer(stock, schema))
                : Optional.empty();
    }

    @Override
    public Optional<MessageWriter> writerFor(SerializationSchema<RowData> stock) {
        return MessageFormat.isFlinkFormatClass(stock, "avro.AvroRowDataSerializationSchema")
                ? AvroWriter.forSerializer(stock)
                : Optional.empty();
    }
}
