package io.flinkgpu.formats.csv;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.formats.spi.MessageWriter;
import java.util.Optional;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.dataformat.csv.CsvMapper;
import org.apache.flink.table.data.RowData;

/** Configures the kernel in csv_out.cu with the options of Flink's CSV serializer. */
final class CsvWriter {
    private static final Kernel ENCODE = new Kernel(CsvWriter.class, "csv_out", "encode_csv");

    private CsvWriter() {}

    /** Returns the writer for a serializer, or empty if the kernel does not support its options. */
    static Optional<MessageWriter> forSerializer(SerializationSchema<RowData> stock) {
        CsvDialect dialect = CsvDialect.of(stock);
        CsvMapper mapper = (CsvMapper) FormatMembers.CSV_MAPPER.read(stock).get();
        return dialect.isSupportedByKernels()
                ? Optional.of(
                        new MessageWriter(
                                ENCODE,
                                MessageWriter.Field.of("", FormatMembers.ROW_TYPE.read(stock)),
                                dialect.toBytes(
                                        false,
                                        mapper.isEnabled(
                                                JsonGenerator.Feature.WRITE_BIGDECIMAL_AS_PLAIN)),
                                0))
                : Optional.empty();
    }
}
