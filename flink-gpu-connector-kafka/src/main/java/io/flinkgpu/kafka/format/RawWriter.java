package io.flinkgpu.kafka.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.core.kernel.Kernel;
import java.nio.charset.Charset;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.RowType;

/** Sets raw_out.cu up for Flink's {@code raw} format, where that copies a column's bytes. */
@Internal
public final class RawWriter {
    private static final Kernel ENCODE = new Kernel(RawWriter.class, "raw_out", "encode_raw");

    private RawWriter() {}

    public static Optional<MessageWriter> like(SerializationSchema<RowData> stock) {
        LogicalType type = PrivateFields.read(stock, "serializedType", LogicalType.class);
        boolean copies =
                type.is(LogicalTypeFamily.BINARY_STRING)
                        || (type.is(LogicalTypeFamily.CHARACTER_STRING)
                                && Charset.forName(
                                                PrivateFields.read(
                                                        stock, "charsetName", String.class))
                                        .equals(UTF_8));
        return copies
                ? Optional.of(
                        new MessageWriter(
                                ENCODE,
                                MessageWriter.Field.of("", RowType.of(type)),
                                new Words().toBytes(),
                                0))
                : Optional.empty();
    }
}
