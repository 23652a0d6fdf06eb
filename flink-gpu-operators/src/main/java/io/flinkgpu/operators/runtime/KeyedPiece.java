package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.core.table.BorrowingSerializer;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.runtime.state.KeyGroupRange;

/**
 * Rows on their way to the subtask that owns their key groups.
 *
 * @param key the representative of one of those key groups, by which Flink routes the piece
 * @param input which of the receiver's inputs the rows belong to, from 0
 * @param sender tells the pieces of one sender from those of others
 * @param last whether it is the receiver's last piece of the sender's batch
 */
@Internal
public record KeyedPiece(int key, int input, long sender, boolean last, HostTable rows) {
    public static final TypeInformation<KeyedPiece> TYPE =
            new BorrowedTypeInfo<>(KeyedPiece.class, new Serializer());

    /** Fails unless every row belongs here. State under a foreign key group would be lost. */
    public void checkOwnedBy(KeyGroupRange range) {
        HostColumn groups = rows.column(TableStateSpec.KEY_GROUP);
        for (int row = 0; row < groups.rows(); row++) {
            if (!range.contains(groups.getInt(row))) {
                throw new IllegalStateException(
                        "A row of key group "
                                + groups.getInt(row)
                                + " came to the subtask of "
                                + range
                                + ".");
            }
        }
    }

    private static final class Serializer extends BorrowingSerializer<KeyedPiece> {
        private static final long serialVersionUID = 1L;

        /** One for each input, since each remembers a schema. */
        private final Map<Integer, GpuTableSerializer> tables = new HashMap<>();

        private GpuTableSerializer of(int input) {
            return tables.computeIfAbsent(input, unused -> new GpuTableSerializer());
        }

        @Override
        public Serializer duplicate() {
            return new Serializer();
        }

        @Override
        public KeyedPiece createInstance() {
            return new KeyedPiece(0, 0, 0, true, of(0).createInstance());
        }

        @Override
        public void serialize(KeyedPiece piece, DataOutputView target) throws IOException {
            target.writeInt(piece.key);
            target.writeInt(piece.input);
            target.writeLong(piece.sender);
            target.writeBoolean(piece.last);
            of(piece.input).serialize(piece.rows, target);
        }

        @Override
        public KeyedPiece deserialize(DataInputView source) throws IOException {
            int key = source.readInt();
            int input = source.readInt();
            return new KeyedPiece(
                    key,
                    input,
                    source.readLong(),
                    source.readBoolean(),
                    of(input).deserialize(source));
        }

        @Override
        public TypeSerializerSnapshot<KeyedPiece> snapshotConfiguration() {
            return new Snapshot();
        }
    }

    /** Never stored, since the edge that carries pieces has aligned checkpoints. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<KeyedPiece> {
        public Snapshot() {
            super(Serializer::new);
        }
    }
}
