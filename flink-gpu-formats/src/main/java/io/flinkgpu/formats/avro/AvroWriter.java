package io.flinkgpu.formats.avro;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.formats.spi.KernelSettingsBuilder;
import io.flinkgpu.formats.spi.MessageWriter;
import io.flinkgpu.formats.spi.MessageWriter.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;

/** Configures the kernel in avro_out.cu with the schema of one of Flink's Avro serializers. */
final class AvroWriter {
    private static final Kernel ENCODE = new Kernel(AvroWriter.class, "avro_out", "encode_avro");

    private AvroWriter() {}

    /**
     * Returns the writer for an {@code AvroRowDataSerializationSchema}, or empty if the kernel does
     * not support its encoding, its registry or its schema.
     */
    static Optional<MessageWriter> forSerializer(SerializationSchema<RowData> stock) {
        Object nested = FormatMembers.RECORD_SCHEMA.read(stock);
        Optional<AvroFraming> framing = AvroFraming.of(nested, "Serialization");
        if (framing.isEmpty()) {
            return Optional.empty();
        }
        int frameBytes = framing.get() == AvroFraming.CONFLUENT ? WriterSchemaCache.FRAME_BYTES : 0;
        KernelSettingsBuilder settings = new KernelSettingsBuilder();
        settings.add(frameBytes);
        return field(
                        AvroSchema.parse(FormatMembers.SCHEMA_TEXT.read(nested)),
                        FormatMembers.ROW_TYPE.read(stock))
                .map(row -> new MessageWriter(ENCODE, row, settings.toBytes(), frameBytes));
    }

    private static Optional<Field> field(AvroSchema declared, LogicalType type) {
        AvroSchema schema = declared.withoutNull();
        // Flink's converters produce neither enum nor fixed values.
        if (!schema.matchesColumn(type)
                || schema.type == AvroSchema.Type.ENUM
                || schema.type == AvroSchema.Type.FIXED) {
            return Optional.empty();
        }
        List<Optional<Field>> parts = new ArrayList<>();
        if (type instanceof MapType map) {
            parts.add(
                    field(schema.parts.get(0), map.getValueType())
                            .map(
                                    value ->
                                            new Field(
                                                    "",
                                                    Layout.children(map).get(0),
                                                    0,
                                                    List.of(
                                                            Field.of("", map.getKeyType()),
                                                            value))));
        } else {
            for (LogicalType part : type.getChildren()) {
                parts.add(
                        field(
                                type instanceof RowType
                                        ? schema.fields.get(parts.size()).schema()
                                        : schema.parts.get(0),
                                part));
            }
        }
        return parts.stream().allMatch(Optional::isPresent)
                ? Optional.of(
                        new Field(
                                "",
                                type,
                                declared.nullBranch(),
                                parts.stream().map(Optional::get).toList()))
                : Optional.empty();
    }
}
