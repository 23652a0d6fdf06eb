package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.table.BorrowingSerializer;
import java.io.IOException;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;

/** Hands a row to the next operator of a chain as it is. Anywhere else it is a plain row. */
final class EncodedRowSerializer extends BorrowingSerializer<RowData> {
    private static final long serialVersionUID = 1L;

    private final TypeSerializer<RowData> plain;

    EncodedRowSerializer(TypeSerializer<RowData> plain) {
        this.plain = plain;
    }

    @Override
    public TypeSerializer<RowData> duplicate() {
        return new EncodedRowSerializer(plain.duplicate());
    }

    @Override
    public RowData createInstance() {
        return plain.createInstance();
    }

    @Override
    public void serialize(RowData row, DataOutputView target) throws IOException {
        plain.serialize(row, target);
    }

    @Override
    public RowData deserialize(DataInputView source) throws IOException {
        return plain.deserialize(source);
    }

    @Override
    public TypeSerializerSnapshot<RowData> snapshotConfiguration() {
        return plain.snapshotConfiguration();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof EncodedRowSerializer that && plain.equals(that.plain);
    }

    @Override
    public int hashCode() {
        return plain.hashCode();
    }
}
