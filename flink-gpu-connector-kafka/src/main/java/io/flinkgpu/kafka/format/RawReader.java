package io.flinkgpu.kafka.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.core.kernel.Kernel;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Flink's {@code raw} format: each message is the one column's value. */
@Internal
public final class RawReader extends StockReader {
    private static final Kernel DECODE = new Kernel(RawReader.class, "raw", "decode_raw");

    private final boolean hasKernel;
    private final boolean bigEndian;

    public RawReader(DeserializationSchema<RowData> stock, RowType schema) {
        super(stock, schema);
        this.bigEndian = PrivateFields.read(stock, "isBigEndian", Boolean.class);
        this.hasKernel =
                Kind.of(schema.getTypeAt(0)) != Kind.STRING
                        || Charset.forName(PrivateFields.read(stock, "charsetName", String.class))
                                .equals(UTF_8);
    }

    @Override
    public String name() {
        return "raw message";
    }

    @Override
    public Optional<Kernel> kernel() {
        return hasKernel ? Optional.of(DECODE) : Optional.empty();
    }

    @Override
    public ByteBuffer settings(SchemaTable nodes) {
        Words words = new Words();
        words.add(bigEndian ? 1 : 0);
        return words.toBytes();
    }
}
