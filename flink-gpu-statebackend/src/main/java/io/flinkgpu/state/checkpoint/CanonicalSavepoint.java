package io.flinkgpu.state.checkpoint;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.TableFormat;
import io.flinkgpu.state.store.KeyGroups;
import io.flinkgpu.state.store.KeyedSequence;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceFormat;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.store.StateHeader;
import io.flinkgpu.state.tier.ChunkPlacement;
import io.flinkgpu.state.tier.ChunkSelection;
import io.flinkgpu.state.tier.TieredTable;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.runtime.state.CompositeKeySerializationUtils;
import org.apache.flink.runtime.state.FullSnapshotResources;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyValueStateIterator;
import org.apache.flink.runtime.state.RegisteredKeyValueStateBackendMetaInfo;
import org.apache.flink.runtime.state.SerializedCompositeKeyBuilder;
import org.apache.flink.runtime.state.StreamCompressionDecorator;
import org.apache.flink.runtime.state.UncompressedStreamCompressionDecorator;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.function.ThrowingRunnable;
import org.jspecify.annotations.Nullable;

/**
 * Presents a snapshot as the keyed state that table state has under Flink's own backends, from
 * which Flink writes a canonical savepoint. {@link PieceStore} and {@link KeyedSequence} define
 * that layout. The pieces are made while Flink's thread iterates, without the removed rows.
 */
final class CanonicalSavepoint implements FullSnapshotResources<Integer> {

    /** About this many bytes of rows are read at a time. */
    private static final int STEP_BYTES = 8 << 20;

    /**
     * The state id of the sequence. Each table then takes two ids: for its pieces and for its
     * headers.
     */
    private static final int SEQUENCE_ID = 0;

    private final OperatorSnapshot snapshot;
    private final TypeSerializer<Integer> keySerializer;
    private final int keyGroups;

    /** Takes ownership of the snapshot, which Flink releases. */
    CanonicalSavepoint(
            OperatorSnapshot snapshot, TypeSerializer<Integer> keySerializer, int keyGroups) {
        this.snapshot = snapshot;
        this.keySerializer = keySerializer;
        this.keyGroups = keyGroups;
    }

    @Override
    public List<StateMetaInfoSnapshot> getMetaInfoSnapshots() {
        List<StateMetaInfoSnapshot> states = new ArrayList<>();
        states.add(
                valueState(
                        KeyedSequence.NAME,
                        VoidNamespaceSerializer.INSTANCE,
                        LongSerializer.INSTANCE));
        for (CheckpointedTable.Snapshot table : snapshot.tables()) {
            TypeSerializer<byte[]> bytes = BytePrimitiveArraySerializer.INSTANCE;
            states.add(valueState(table.name() + PieceStore.PIECE, LongSerializer.INSTANCE, bytes));
            states.add(
                    valueState(
                            table.name() + PieceStore.HEADER,
                            VoidNamespaceSerializer.INSTANCE,
                            bytes));
        }
        return states;
    }

    private static StateMetaInfoSnapshot valueState(
            String name, TypeSerializer<?> namespace, TypeSerializer<?> value) {
        return new RegisteredKeyValueStateBackendMetaInfo<>(
                        StateDescriptor.Type.VALUE, name, namespace, value)
                .snapshot();
    }

    @Override
    public KeyValueStateIterator createKVStateIterator() throws IOException {
        Entries entries = new Entries();
        entries.next();
        return entries;
    }

    @Override
    public KeyGroupRange getKeyGroupRange() {
        return snapshot.keyGroups();
    }

    @Override
    public TypeSerializer<Integer> getKeySerializer() {
        return keySerializer;
    }

    @Override
    public StreamCompressionDecorator getStreamCompressionDecorator() {
        // The pieces are compressed already.
        return UncompressedStreamCompressionDecorator.INSTANCE;
    }

    @Override
    public void release() {
        snapshot.close();
    }

    /** Returns the remaining rows of a key group, in steps of a bounded size. */
    private static List<List<ChunkSelection>> rowsOf(CheckpointedTable.Snapshot table, int group) {
        List<List<ChunkSelection>> steps = new ArrayList<>();
        long bytes = STEP_BYTES;
        for (CheckpointedTable.Chunk chunk : table.chunks()) {
            int from = firstRowFrom(chunk.table(), group);
            int to = firstRowFrom(chunk.table(), group + 1);
            RemovedRows removed = chunk.removed();
            BitSet rows = new BitSet();
            rows.set(from, to);
            if (removed != null) {
                removed.between(from, to).stream().forEach(row -> rows.clear(from + row));
            }
            if (!rows.isEmpty()) {
                if (bytes >= STEP_BYTES) {
                    steps.add(new ArrayList<>());
                    bytes = 0;
                }
                ChunkSelection selection = new ChunkSelection(chunk.table(), rows);
                steps.get(steps.size() - 1).add(selection);
                bytes += selection.bytes();
            }
        }
        return steps;
    }

    /** Returns the index of a chunk's first row that is in this key group or a later one. */
    private static int firstRowFrom(TieredTable table, int group) {
        int index = table.firstPiece(piece -> piece.id().keyGroup() >= group);
        return index == table.pieces().size() ? table.rows() : table.pieces().get(index).first();
    }

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Entry(int keyGroup, int stateId, byte[] key, byte[] value) {}

    /** Iterates over the key groups, and within each over its keyed states. */
    private final class Entries implements KeyValueStateIterator {
        private final int[] keys = KeyGroups.representatives(keyGroups);
        private final SerializedCompositeKeyBuilder<Integer> keyBuilder =
                new SerializedCompositeKeyBuilder<>(
                        keySerializer,
                        CompositeKeySerializationUtils.computeRequiredBytesInKeyGroupPrefix(
                                keyGroups),
                        Integer.BYTES + 2 * Long.BYTES);
        private final TableFormat format = new TableFormat();
        private final Iterator<Integer> groups = snapshot.keyGroups().iterator();

        /** The remaining work of the current key group. Each step adds to {@code ready}. */
        private final Deque<ThrowingRunnable<IOException>> steps = new ArrayDeque<>();

        private final Deque<Entry> ready = new ArrayDeque<>();
        private @Nullable Entry previous;
        private @Nullable Entry current;

        @Override
        public void next() throws IOException {
            while (ready.isEmpty() && (!steps.isEmpty() || groups.hasNext())) {
                if (steps.isEmpty()) {
                    plan(groups.next());
                } else {
                    steps.remove().run();
                }
            }
            previous = current;
            current = ready.poll();
        }

        private void plan(int group) throws IOException {
            add(group, SEQUENCE_ID, null, LongSerializer.INSTANCE, snapshot.sequence());
            int nextId = SEQUENCE_ID + 1;
            for (CheckpointedTable.Snapshot table : snapshot.tables()) {
                int piecesId = nextId++;
                int headerId = nextId++;
                List<Long> numbers = new ArrayList<>();
                for (List<ChunkSelection> rows : rowsOf(table, group)) {
                    steps.add(() -> addPieces(group, piecesId, rows, numbers));
                }
                long horizon =
                        table.horizons().get(group - snapshot.keyGroups().getStartKeyGroup());
                steps.add(
                        () ->
                                add(
                                        group,
                                        headerId,
                                        null,
                                        BytePrimitiveArraySerializer.INSTANCE,
                                        new StateHeader(horizon, numbers, table.signature())
                                                .toBytes()));
            }
        }

        /** Adds these rows as pieces, and appends the pieces' numbers to the list. */
        private void addPieces(
                int group, int stateId, List<ChunkSelection> rows, List<Long> numbers)
                throws IOException {
            ChunkPlacement placement = rows.get(0).table().placement();
            List<HostTable> read = new ArrayList<>();
            placement.readPinned(
                    rows, false, part -> read.addAll(part.toHost().split(Piece.TARGET_BYTES)));
            for (HostTable piece : read) {
                long number = numbers.size();
                numbers.add(number);
                byte[] sealed =
                        PieceFormat.seal(
                                new PieceId(group, number),
                                format.write(piece),
                                placement.compression());
                add(group, stateId, number, BytePrimitiveArraySerializer.INSTANCE, sealed);
            }
        }

        private <V> void add(
                int group, int stateId, @Nullable Long namespace, TypeSerializer<V> type, V value)
                throws IOException {
            keyBuilder.setKeyAndKeyGroup(keys[group], group);
            byte[] key =
                    namespace == null
                            ? keyBuilder.buildCompositeKeyNamespace(
                                    VoidNamespace.INSTANCE, VoidNamespaceSerializer.INSTANCE)
                            : keyBuilder.buildCompositeKeyNamespace(
                                    namespace, LongSerializer.INSTANCE);
            ready.add(
                    new Entry(
                            group,
                            stateId,
                            key,
                            InstantiationUtil.serializeToByteArray(type, value)));
        }

        @Override
        public boolean isValid() {
            return current != null;
        }

        @Override
        public int keyGroup() {
            return requireNonNull(current).keyGroup();
        }

        @Override
        public int kvStateId() {
            return requireNonNull(current).stateId();
        }

        @Override
        public byte[] key() {
            return requireNonNull(current).key();
        }

        @Override
        public byte[] value() {
            return requireNonNull(current).value();
        }

        @Override
        public boolean isNewKeyGroup() {
            return previous == null || previous.keyGroup() != keyGroup();
        }

        @Override
        public boolean isNewKeyValueState() {
            return previous == null || previous.stateId() != kvStateId();
        }

        @Override
        public void close() {}
    }
}
