package io.flinkgpu.state.store;

import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.core.table.BorrowingSerializer;
import java.io.IOException;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSchemaCompatibility;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/**
 * The key serializer of operators with table state, by which the GPU state backend recognizes them.
 * It writes the same bytes as Flink's {@link IntSerializer}. It has its own snapshot class so that
 * a stock operator with integer keys fails to restore this state, instead of finding none of its
 * own in it and starting empty.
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
        return new Snapshot();
    }

    /** Returns text for Flink's error about a stock operator's incompatible key serializer. */
    @Override
    public String toString() {
        return "that of a GPU operator, whose state no stock operator can read: give this operator"
                + " another uid";
    }

    /** The serializer's snapshot. Savepoints hold this class's name, so it must not change. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<Integer> {
        public Snapshot() {
            super(GroupKeySerializer::new);
        }

        /** Also accepts the snapshot of {@link IntSerializer}, which release 8da4c13 wrote. */
        @Override
        public TypeSerializerSchemaCompatibility<Integer> resolveSchemaCompatibility(
                TypeSerializerSnapshot<Integer> old) {
            return old instanceof Snapshot || old instanceof IntSerializer.IntSerializerSnapshot
                    ? TypeSerializerSchemaCompatibility.compatibleAsIs()
                    : TypeSerializerSchemaCompatibility.incompatible();
        }
    }
}
