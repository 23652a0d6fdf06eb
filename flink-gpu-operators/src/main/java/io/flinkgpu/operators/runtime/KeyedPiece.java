package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.core.table.BorrowingSerializer;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.IOException;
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
 */
@Internal
public record KeyedPiece(int key, HostTable rows) {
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

        private final GpuTableSerializer tables = new GpuTableSerializer();

        @Override
        public Serializer duplicate() {
            return new Serializer();
        }

        @Override
        public KeyedPiece createInstance() {
            return new KeyedPiece(0, tables.createInstance());
        }

        @Override
        public void serialize(KeyedPiece piece, DataOutputView target) throws IOException {
            target.writeInt(piece.key);
            tables.serialize(piece.rows, target);
        }

        @Override
        public KeyedPiece deserialize(DataInputView source) throws IOException {
            return new KeyedPiece(source.readInt(), tables.deserialize(source));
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
