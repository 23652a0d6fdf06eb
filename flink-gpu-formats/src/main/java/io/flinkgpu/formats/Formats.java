package io.flinkgpu.formats;

import io.flinkgpu.formats.avro.AvroMessageFormat;
import io.flinkgpu.formats.csv.CsvMessageFormat;
import io.flinkgpu.formats.json.JsonMessageFormat;
import io.flinkgpu.formats.raw.RawMessageFormat;
import io.flinkgpu.formats.spi.MessageFormat;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.MessageWriter;
import io.flinkgpu.formats.spi.StockReader;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** The formats that have kernels. Connectors ask here, and know no format by name. */
@Internal
public final class Formats {
    private static final List<MessageFormat> ALL =
            List.of(
                    new JsonMessageFormat(),
                    new CsvMessageFormat(),
                    new AvroMessageFormat(),
                    new RawMessageFormat());

    private Formats() {}

    /**
     * Returns a reader that gives the rows of one of Flink's deserializers, which must be open by
     * the time of the first message. For a format that is not listed, the reader has no kernel.
     */
    public static MessageReader readerFor(DeserializationSchema<RowData> stock, RowType schema) {
        return ALL.stream()
                .flatMap(format -> format.readerFor(stock, schema).stream())
                .findFirst()
                .orElseGet(() -> new StockReader(stock, schema, whyUnlisted()));
    }

    /**
     * Returns the kernel that writes columns of these types as one of Flink's serializers does, if
     * there is one.
     */
    public static Optional<MessageWriter> writerFor(
            SerializationSchema<RowData> stock, RowType columns) {
        return ALL.stream()
                .flatMap(format -> format.writerFor(stock).stream())
                .findFirst()
                .filter(writer -> writer.row().takes(columns));
    }

    static void checkSchema(String identifier, RowType schema) {
        ALL.stream()
                .filter(format -> format.identifiers().contains(identifier))
                .forEach(format -> format.checkSchema(schema));
    }

    private static String whyUnlisted() {
        return ALL.stream()
                .flatMap(format -> format.identifiers().stream())
                .collect(Collectors.joining(", ", "the GPU decodes only the formats ", ""));
    }
}
