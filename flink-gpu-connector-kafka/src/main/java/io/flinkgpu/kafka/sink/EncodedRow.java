package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.table.RowView;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.types.RowKind;
import org.jspecify.annotations.Nullable;

/** A row with what the GPU has made of it. It holds only while its table is being emitted. */
@Internal
public final class EncodedRow extends RowView {
    private final @Nullable TableMessages keys;
    private final @Nullable TableMessages values;
    private final int index;

    EncodedRow(
            Source columns,
            int index,
            RowKind kind,
            @Nullable TableMessages keys,
            @Nullable TableMessages values) {
        super(columns, index, kind);
        this.keys = keys;
        this.values = values;
        this.index = index;
    }

    /** Null where it is left to Flink's serializer. */
    public byte @Nullable [] key() {
        return keys == null ? null : keys.get(index);
    }

    public byte @Nullable [] value() {
        return values == null ? null : values.get(index);
    }
}
