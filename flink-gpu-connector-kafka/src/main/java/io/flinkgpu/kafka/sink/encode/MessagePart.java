package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.Formats;
import io.flinkgpu.formats.spi.MessageWriter;
import java.io.Serializable;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** The key or the value: Flink's serializer for it, and which column each of its fields is. */
@Internal
public record MessagePart(SerializationSchema<RowData> format, List<Integer> columns)
        implements Serializable {

    /** The kernel that follows the serializer for rows of this schema, if there is one. */
    public Optional<MessageWriter> writerFor(RowType schema) {
        return Formats.writerFor(
                format, Schemas.of(columns.stream().map(schema::getTypeAt).toList()));
    }
}
