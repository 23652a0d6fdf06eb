package io.flinkgpu.formats.csv;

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

/** Flink's {@code csv} format, with the kernels csv.cu and csv_out.cu. */
@Internal
public final class CsvMessageFormat implements MessageFormat {
    @Override
    public List<String> identifiers() {
        return List.of("csv");
    }

    @Override
    public Optional<MessageReader> readerFor(DeserializationSchema<RowData> stock, RowType schema) {
        return MessageFormat.isFlinkFormatClass(stock, "csv.CsvRowDataDeserializationSchema")
                ? Optional.of(new CsvReader(stock, schema))
                : Optional.empty();
    }

    @Override
    public Optional<MessageWriter> writerFor(SerializationSchema<RowData> stock) {
        return MessageFormat.isFlinkFormatClass(stock, "csv.CsvRowDataSerializationSchema")
                ? CsvWriter.forSerializer(stock)
                : Optional.empty();
    }
}
