package io.flinkgpu.state.store;

import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.core.table.BorrowingSerializer;
import java.io.IOException;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * Serializes the keys of an operator with table state, by which our backend knows such an operator.
 * In bytes and in snapshots it is Flink's {@link IntSerializer}.
 */
@Internal
public final class GroupKeySerializer extends BorrowingSerializer<Integer> {
    public static final TypeInformation<Integer> TYPE =
            new BorrowedTypeInfo<>(Integer.class, new GroupKeySerializer());

    private static final long serialVersionUID = 1L;

    @Override
    public GroupKeySerializer duplicate() {
        return this;
    }

    @Override
    public Integer createInstance() {
        return 0;
    }

    @Override
    public int getLength() {
        return Integer.BYTES;
    }

    @Override
    public void serialize(Integer key, DataOutputView target) throws IOException {
        target.writeInt(key);
    }

    @Override
    public Integer deserialize(DataInputView source) throws IOException {
        return source.readInt();
    }

    @Override
    public TypeSerializerSnapshot<Integer> snapshotConfiguration() {
        return IntSerializer.INSTANCE.snapshotConfiguration();
    }
}
