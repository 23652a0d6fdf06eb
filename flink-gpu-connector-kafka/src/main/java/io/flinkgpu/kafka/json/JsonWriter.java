package io.flinkgpu.kafka.json;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.kafka.format.MessageWriter;
import io.flinkgpu.kafka.format.Words;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Sets json_out.cu up as Flink's JSON serializer is. */
@Internal
public final class JsonWriter {
    private static final Kernel ENCODE = new Kernel(JsonWriter.class, "json_out", "encode_json");

    private JsonWriter() {}

    public static MessageWriter like(SerializationSchema<RowData> stock) {
        Words settings = new Words();
        settings.add(
                PrivateFields.read(stock, "timestampFormat", TimestampFormat.class)
                                == TimestampFormat.ISO_8601
                        ? 1
                        : 0,
                PrivateFields.read(stock, "encodeDecimalAsPlainNumber", Boolean.class) ? 1 : 0,
                PrivateFields.read(stock, "ignoreNullFields", Boolean.class) ? 1 : 0);
        return new MessageWriter(
                ENCODE,
                MessageWriter.Field.of("", PrivateFields.read(stock, "rowType", RowType.class)),
                settings.toBytes(),
                0);
    }
}
