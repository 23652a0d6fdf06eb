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

/**
 * Describes the key or the value of a sink's records.
 *
 * @param format Flink's serializer for it
 * @param columns for each field that the serializer takes, its column in the sink's input
 */
@Internal
public record MessagePart(SerializationSchema<RowData> format, List<Integer> columns)
        implements Serializable {

    /**
     * Returns the writer whose kernel gives the same bytes as Flink's serializer, if there is one.
     *
     * @param schema the columns of the sink's input
     */
    public Optional<MessageWriter> writerFor(RowType schema) {
        return Formats.writerFor(
                format, Schemas.of(columns.stream().map(schema::getTypeAt).toList()));
    }
}
