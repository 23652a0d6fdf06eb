package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.avro.AvroWriter;
import io.flinkgpu.kafka.csv.CsvWriter;
import io.flinkgpu.kafka.format.MessageWriter;
import io.flinkgpu.kafka.format.RawWriter;
import io.flinkgpu.kafka.json.JsonWriter;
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
    private static final String FORMATS = "org.apache.flink.formats.";

    /** The kernel that follows the serializer for rows of this schema, if there is one. */
    public Optional<MessageWriter> writerFor(RowType schema) {
        // By name, since only the json format is sure to be there.
        Optional<MessageWriter> writer =
                switch (format.getClass().getName()) {
                    case FORMATS + "json.JsonRowDataSerializationSchema" ->
                            Optional.of(JsonWriter.like(format));
                    case FORMATS + "csv.CsvRowDataSerializationSchema" -> CsvWriter.like(format);
                    case FORMATS + "avro.AvroRowDataSerializationSchema" -> AvroWriter.like(format);
                    case FORMATS + "raw.RawFormatSerializationSchema" -> RawWriter.like(format);
                    default -> Optional.empty();
                };
        RowType fields = Schemas.of(columns.stream().map(schema::getTypeAt).toList());
        return writer.filter(found -> found.row().takes(fields));
    }
}
