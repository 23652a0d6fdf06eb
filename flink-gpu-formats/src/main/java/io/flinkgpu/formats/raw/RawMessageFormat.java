package io.flinkgpu.formats.raw;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.formats.spi.KernelSettingsBuilder;
import io.flinkgpu.formats.spi.Kind;
import io.flinkgpu.formats.spi.MessageFormat;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.MessageWriter;
import io.flinkgpu.formats.spi.SchemaTable;
import io.flinkgpu.formats.spi.StockReader;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.RowType;

/**
 * Flink's {@code raw} format, in which each message is the value of the table's one column. The
 * kernel in raw.cu decodes it, and the one in raw_out.cu encodes it.
 *
 * <p>This is the smallest complete {@link MessageFormat}. It recognizes Flink's classes by name,
 * reads their options from private fields through {@link FormatMembers}, and passes those options
 * to the kernels as settings.
 */
@Internal
public final class RawMessageFormat implements MessageFormat {
    // Each names a .cu file, without its extension, and the FG_KERNEL in that file.
    private static final Kernel DECODE = new Kernel(RawMessageFormat.class, "raw", "decode_raw");
    private static final Kernel ENCODE =
            new Kernel(RawMessageFormat.class, "raw_out", "encode_raw");

    @Override
    public List<String> identifiers() {
        return List.of("raw");
    }

    @Override
    public Optional<MessageReader> readerFor(DeserializationSchema<RowData> stock, RowType schema) {
        return MessageFormat.isFlinkFormatClass(stock, "raw.RawFormatDeserializationSchema")
                ? Optional.of(new Reader(stock, schema))
                : Optional.empty();
    }

    @Override
    public Optional<MessageWriter> writerFor(SerializationSchema<RowData> stock) {
        return MessageFormat.isFlinkFormatClass(stock, "raw.RawFormatSerializationSchema")
                ? writer(stock)
                : Optional.empty();
    }

    /**
     * Returns a writer for bytes or UTF-8 text, which the kernel copies from the column. Numbers,
     * booleans and other charsets have no encode kernel.
     */
    private static Optional<MessageWriter> writer(SerializationSchema<RowData> stock) {
        LogicalType type = FormatMembers.RAW_TYPE.read(stock);
        boolean isPlainCopy =
                type.is(LogicalTypeFamily.BINARY_STRING)
                        || (type.is(LogicalTypeFamily.CHARACTER_STRING) && isUtf8(stock));
        return isPlainCopy
                ? Optional.of(
                        new MessageWriter(
                                ENCODE,
                                MessageWriter.Field.of("", RowType.of(type)),
                                new KernelSettingsBuilder().toBytes(),
                                /* frameBytes= */ 0))
                : Optional.empty();
    }

    private static boolean isUtf8(Object stock) {
        return Charset.forName(FormatMembers.CHARSET.read(stock)).equals(UTF_8);
    }

    /**
     * Adds raw.cu to Flink's deserializer, unless the column is text in a charset other than UTF-8.
     */
    private static final class Reader extends StockReader {
        private final boolean hasKernel;
        private final boolean bigEndian;

        Reader(DeserializationSchema<RowData> stock, RowType schema) {
            super(stock, schema, "its raw.charset is not UTF-8");
            this.bigEndian = FormatMembers.BIG_ENDIAN.read(stock);
            this.hasKernel = Kind.of(schema.getTypeAt(0)) != Kind.STRING || isUtf8(stock);
        }

        @Override
        public String name() {
            return "raw message";
        }

        @Override
        public Optional<Kernel> kernel() {
            return hasKernel ? Optional.of(DECODE) : Optional.empty();
        }

        /** Returns the one word that raw.cu reads as {@code p.settings[0]}. */
        @Override
        public ByteBuffer settings(SchemaTable nodes) {
            KernelSettingsBuilder settings = new KernelSettingsBuilder();
            settings.add(bigEndian ? 1 : 0);
            return settings.toBytes();
        }
    }
}
