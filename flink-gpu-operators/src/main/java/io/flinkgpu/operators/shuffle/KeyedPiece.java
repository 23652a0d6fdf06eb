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
 * The stream element of a shuffle: some rows of a sender's batch, on their way to the subtask that
 * owns their key groups. A receiver may get several pieces of one batch.
 *
 * @param key an integer that Flink's {@code keyBy} assigns to one of the receiver's key groups, and
 *     so routes the piece by
 * @param keyGroups the key groups that the sender expects the receiver to own
 * @param input the index of the receiver's input that the rows belong to, such as a join's side
 * @param sender a random id of the sending operator instance
 * @param last whether this is the last piece of the sender's batch for this receiver
 * @param rows the number of rows in this piece
 * @param earliest the earliest time in the sender's whole batch, in the form by which the receiver
 *     decides lateness, or {@link #UNKNOWN_TIME}
 * @param content the rows, or null if they were handed over through the receiver's {@link
 *     HandOverInbox}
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

        /** A table serializer for each input, since a serializer remembers its last schema. */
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

    /**
     * The snapshot of the piece serializer. It is never stored, since the edge that carries pieces
     * has aligned checkpoints.
     */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<KeyedPiece> {
        public Snapshot() {
            super(Serializer::new);
        }
    }
}
