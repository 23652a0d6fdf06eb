package io.flinkgpu.kafka.csv;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.kafka.format.MessageWriter;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonGenerator;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.dataformat.csv.CsvMapper;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Sets csv_out.cu up as Flink's CSV serializer is. */
@Internal
public final class CsvWriter {
    private static final Kernel ENCODE = new Kernel(CsvWriter.class, "csv_out", "encode_csv");

    private CsvWriter() {}

    /** Empty for options that the kernel does not follow. */
    public static Optional<MessageWriter> like(SerializationSchema<RowData> stock) {
        CsvDialect dialect = CsvDialect.of(stock);
        // Flink's field has this spelling.
        CsvMapper mapper =
                (CsvMapper) PrivateFields.read(stock, "csvMapperSuppler", Supplier.class).get();
        return dialect.isRegular()
                ? Optional.of(
                        new MessageWriter(
                                ENCODE,
                                MessageWriter.Field.of(
                                        "", PrivateFields.read(stock, "rowType", RowType.class)),
                                dialect.toBytes(
                                        false,
                                        mapper.isEnabled(
                                                JsonGenerator.Feature.WRITE_BIGDECIMAL_AS_PLAIN)),
                                0))
                : Optional.empty();
    }
}
