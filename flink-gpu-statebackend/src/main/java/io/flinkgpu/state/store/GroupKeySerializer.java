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
 * Serializes the keys of an operator with table state, by which our backend knows such an operator.
 * Its bytes are those of Flink's {@link IntSerializer}. Its snapshot is its own, so that a stock
 * operator with integer keys cannot open this state, find none of its own in it, and start empty.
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

    /** Flink shows this when a stock operator's key serializer does not fit. */
    @Override
    public String toString() {
        return "that of a GPU operator, whose state no stock operator can read: give this operator"
                + " another uid";
    }

    /** Savepoints hold this class's name. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<Integer> {
        public Snapshot() {
            super(GroupKeySerializer::new);
        }

        /** Release 8da4c13 wrote the snapshot of {@link IntSerializer}. */
        @Override
        public TypeSerializerSchemaCompatibility<Integer> resolveSchemaCompatibility(
                TypeSerializerSnapshot<Integer> old) {
            return old instanceof Snapshot || old instanceof IntSerializer.IntSerializerSnapshot
                    ? TypeSerializerSchemaCompatibility.compatibleAsIs()
                    : TypeSerializerSchemaCompatibility.incompatible();
        }
    }
}
