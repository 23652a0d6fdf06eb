package io.flinkgpu.kafka.source;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.Formats;
import io.flinkgpu.formats.json.JsonReader;
import io.flinkgpu.formats.spi.MessageReader;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * How a table's rows lie in Kafka's records, as Flink's Kafka connector defines it.
 *
 * @param schema the physical columns, and then those of the metadata
 * @param upserts whether a record is an update of its key, and a tombstone a delete. The row kind
 *     is then one more column, behind the schema's.
 */
@Internal
public record MessageLayout(
        RowType schema, @Nullable Part key, Part value, List<Metadata> metadata, boolean upserts)
        implements Serializable {

    /** The key or the value: Flink's deserializer for it, and which column each field is. */
    public record Part(DeserializationSchema<RowData> format, List<Integer> columns)
            implements Serializable {}

    /** Whether the rows are inserts, from JSON values alone. */
    public boolean isPlainJson() {
        return key == null && readerOf(value) instanceof JsonReader;
    }

    public MessageReader readerOf(Part part) {
        List<LogicalType> types = part.columns().stream().map(schema::getTypeAt).toList();
        // The fields of a key may lack a prefix that its columns have.
        return Formats.readerFor(
                part.format(),
                part.format().getProducedType() instanceof InternalTypeInfo<?> produced
                        ? Schemas.of(produced.toRowType().getFieldNames(), types)
                        : Schemas.of(types));
    }
}
