package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.table.BorrowedTypeInfo;
import io.flinkgpu.core.table.BorrowingSerializer;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.HostTable;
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
import org.jspecify.annotations.Nullable;

/**
 * Rows on their way to the subtask that owns their key groups.
 *
 * @param key the representative of one of those key groups, by which Flink routes the piece
 * @param keyGroups those that the sender takes the receiver to have
 * @param input which of the receiver's inputs the rows belong to, from 0
 * @param sender tells the pieces of one sender from those of others
 * @param last whether it is the receiver's last piece of the sender's batch
 * @param earliest the earliest time in the sender's batch, as the receiver measures lateness, or
 *     {@link #UNKNOWN_TIME}
 * @param content null if the rows wait in the receiver's {@link Inbox}
 */
@Internal
public record KeyedPiece(
        int key,
        KeyGroupRange keyGroups,
        int input,
        long sender,
        boolean last,
        int rows,
        long earliest,
        @Nullable HostTable content) {
    /** Stands for the time of rows whose event time is not read, or that have none. */
    public static final long UNKNOWN_TIME = Long.MIN_VALUE;

    public static final TypeInformation<KeyedPiece> TYPE =
            new BorrowedTypeInfo<>(KeyedPiece.class, new Serializer());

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
            return new KeyedPiece(0, KeyGroupRange.of(0, 0), 0, 0, true, 0, UNKNOWN_TIME, null);
        }

        @Override
        public void serialize(KeyedPiece piece, DataOutputView target) throws IOException {
            target.writeInt(piece.key);
            target.writeInt(piece.keyGroups.getStartKeyGroup());
            target.writeInt(piece.keyGroups.getEndKeyGroup());
            target.writeInt(piece.input);
            target.writeLong(piece.sender);
            target.writeBoolean(piece.last);
            target.writeInt(piece.rows);
            target.writeLong(piece.earliest);
            target.writeBoolean(piece.content != null);
            if (piece.content != null) {
                of(piece.input).serialize(piece.content, target);
            }
        }

        @Override
        public KeyedPiece deserialize(DataInputView source) throws IOException {
            int key = source.readInt();
            KeyGroupRange keyGroups = KeyGroupRange.of(source.readInt(), source.readInt());
            int input = source.readInt();
            return new KeyedPiece(
                    key,
                    keyGroups,
                    input,
                    source.readLong(),
                    source.readBoolean(),
                    source.readInt(),
                    source.readLong(),
                    source.readBoolean() ? of(input).deserialize(source) : null);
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
