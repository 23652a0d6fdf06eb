package io.flinkgpu.formats.csv;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.formats.spi.HugeDecimalCheck;
import io.flinkgpu.formats.spi.MessageErrors;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.SchemaTable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** Reads CSV with the kernel in csv.cu, and flagged messages with Flink's deserializer. */
final class CsvReader implements MessageReader {
    private static final Kernel DECODE = new Kernel(CsvReader.class, "csv", "decode_csv");

    private final DeserializationSchema<RowData> stock;
    private final RowType schema;
    private final CsvDialect dialect;
    private final boolean lenient;
    private final DeserializationSchema<RowData> strict;
    private final HugeDecimalCheck decimals;

    /** Takes Flink's deserializer, which the caller opens before the first message is read. */
    CsvReader(DeserializationSchema<RowData> stock, RowType schema) {
        this.stock = stock;
        this.schema = schema;
        this.dialect = CsvDialect.of(stock);
        this.lenient = FormatMembers.IGNORE_PARSE_ERRORS.read(stock);
        this.strict = lenient ? dialect.deserializer(schema, false) : stock;
        this.decimals = new HugeDecimalCheck(schema, asText -> dialect.deserializer(asText, true));
    }

    @Override
    public String name() {
        return "CSV";
    }

    @Override
    public RowType schema() {
        return schema;
    }

    @Override
    public Optional<Kernel> kernel() {
        return dialect.isSupportedByKernels() ? Optional.of(DECODE) : Optional.empty();
    }

    @Override
    public String whyNoKernel() {
        return "the GPU needs a CSV delimiter, quote and escape that are different ASCII"
                + " characters, and an array delimiter that is not empty";
    }

    @Override
    public ByteBuffer settings(SchemaTable nodes) {
        return dialect.toBytes(lenient, false);
    }

    @Override
    public List<@Nullable RowData> read(byte @Nullable [] message) throws IOException {
        return MessageReader.deserialize(strict, message);
    }

    @Override
    public boolean isLenient() {
        return lenient;
    }

    @Override
    public void readLeniently(byte[] message, Consumer<@Nullable RowData> rows) throws IOException {
        MessageReader.deserialize(stock, message).forEach(rows);
    }

    @Override
    public Optional<String> precheck(byte[] message) {
        return decimals.precheck(message);
    }

    @Override
    public String explainFailure(byte[] message, IOException failure) {
        return MessageErrors.describeCauses(failure) + " " + MessageErrors.quoteAsText(message);
    }

    @Override
    public Optional<String> ignoreErrorsOption() {
        return Optional.of("csv.ignore-parse-errors");
    }
}
