package io.flinkgpu.state.store;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateBackend;
import org.apache.flink.runtime.state.StateBackendLoader;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.function.RunnableWithException;

/**
 * The durable tier: pieces of tables in Flink's keyed state, each under the representative key of
 * its one key group. So checkpoints, savepoints and rescaling are Flink's own. Only the task's
 * thread reads and writes.
 */
@Internal
public final class PieceStore {
    private final String name;
    private final CheckpointableKeyedStateBackend<Integer> backend;
    private final Thread taskThread = Thread.currentThread();
    private final int[] keys;
    private final MapState<Long, byte[]> pieces;
    private final ValueState<byte[]> header;

    /** What each key group's header holds, so that a checkpoint skips those that are unchanged. */
    private final Map<Integer, byte[]> writtenHeaders = new HashMap<>();

    public PieceStore(String name, CheckpointableKeyedStateBackend<Integer> backend, int keyGroups)
            throws Exception {
        this.name = name;
        this.backend = backend;
        this.keys = KeyGroups.representatives(keyGroups);
        this.pieces =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new MapStateDescriptor<>(
                                name + ".pieces",
                                LongSerializer.INSTANCE,
                                BytePrimitiveArraySerializer.INSTANCE));
        this.header =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new ValueStateDescriptor<>(
                                name + ".header", BytePrimitiveArraySerializer.INSTANCE));
    }

    /** Whether a backend keeps its state on disk, and so can take what memory cannot. */
    public static boolean isOnDisk(KeyedStateBackend<?> backend) {
        return Set.of(
                        StateBackendLoader.ROCKSDB_STATE_BACKEND_NAME,
                        StateBackendLoader.FORST_STATE_BACKEND_NAME)
                .contains(backend.getBackendTypeIdentifier());
    }

    public boolean isOnDisk() {
        return isOnDisk(backend);
    }

    public boolean isTaskThread() {
        return Thread.currentThread().equals(taskThread);
    }

    public KeyGroupRange keyGroups() {
        return backend.getKeyGroupRange();
    }

    /** A key group's header, with its list of pieces in any version. Empty if it has no state. */
    public Optional<StateHeader> readHeader(int keyGroup) {
        select(keyGroup);
        try {
            byte[] bytes = header.value();
            if (bytes == null) {
                checkState(pieces.isEmpty(), "It is missing, although the key group has pieces.");
                return Optional.empty();
            }
            StateHeader found = StateHeader.read(bytes);
            if (found.numbers() != null) {
                return Optional.of(found);
            }
            List<Long> numbers = new ArrayList<>();
            pieces.keys().forEach(numbers::add);
            return Optional.of(new StateHeader(found.removedThrough(), numbers, found.signature()));
        } catch (Exception e) {
            throw cannotRead(headerOf(keyGroup), e);
        }
    }

    public void writeHeader(int keyGroup, StateHeader content) {
        byte[] bytes = content.toBytes();
        if (!Arrays.equals(bytes, writtenHeaders.put(keyGroup, bytes))) {
            write(keyGroup, headerOf(keyGroup), () -> header.update(bytes));
        }
    }

    public byte[] get(PieceId id) {
        select(id.keyGroup());
        try {
            return requireNonNull(pieces.get(id.number()), "It is missing.");
        } catch (Exception e) {
            throw cannotRead(id, e);
        }
    }

    public void put(PieceId id, byte[] sealed) {
        write(id.keyGroup(), id, () -> pieces.put(id.number(), sealed));
    }

    /** The rows that were removed from a piece, counted from its first. */
    public BitSet getRemovedRows(PieceId piece) {
        PieceId id = piece.removedRows();
        try {
            return BitSet.valueOf(PieceFormat.open(id, get(id)));
        } catch (IOException e) {
            throw cannotRead(id, e);
        }
    }

    public void putRemovedRows(PieceId piece, BitSet rows) {
        PieceId id = piece.removedRows();
        put(id, PieceFormat.seal(id, rows.toByteArray(), GpuOptions.Compression.NONE));
    }

    public void delete(PieceId id) {
        write(id.keyGroup(), id, () -> pieces.remove(id.number()));
    }

    /** The error for stored bytes that are not what they should be. Any thread may call this. */
    public FlinkRuntimeException cannotRead(Object what, Exception cause) {
        return new FlinkRuntimeException(
                String.format(
                        "Cannot read %s of table state `%s`. %s", what, name, cause.getMessage()),
                cause);
    }

    private void write(int keyGroup, Object what, RunnableWithException change) {
        select(keyGroup);
        try {
            change.run();
        } catch (Exception e) {
            throw new FlinkRuntimeException(
                    String.format(
                            "Cannot write %s of table state `%s`: %s. If the disk is full, make"
                                + " room or point state.backend.rocksdb.localdir to a larger one.",
                            what, name, requireNonNullElse(e.getCause(), e).getMessage()),
                    e);
        }
    }

    private static String headerOf(int keyGroup) {
        return "the header of key group " + keyGroup;
    }

    private void select(int keyGroup) {
        checkState(isTaskThread(), "Keyed state belongs to its task's thread.");
        backend.setCurrentKey(keys[keyGroup]);
    }
}
