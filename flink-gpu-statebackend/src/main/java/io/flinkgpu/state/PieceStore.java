package io.flinkgpu.state;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.TableFormat;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.IntToLongFunction;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.util.StateMigrationException;

/**
 * The durable tier: pieces of tables in Flink's keyed state, each under the representative key of
 * its one key group. So checkpoints, savepoints and rescaling are Flink's own.
 */
final class PieceStore {
    /** A piece's number is unique within its key group. */
    record PieceId(int keyGroup, long number) {}

    private final CheckpointableKeyedStateBackend<Integer> backend;
    private final String signature;
    private final int[] keys;
    private final MapState<Long, byte[]> pieces;
    private final ValueState<byte[]> header;
    private final TableFormat format = new TableFormat();
    private long nextNumber;

    PieceStore(TableStateSpec spec, CheckpointableKeyedStateBackend<Integer> backend, int keyGroups)
            throws Exception {
        this.backend = backend;
        this.signature = spec.signature();
        this.keys = KeyGroups.representatives(keyGroups);
        this.pieces =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new MapStateDescriptor<>(
                                spec.name() + ".pieces",
                                LongSerializer.INSTANCE,
                                BytePrimitiveArraySerializer.INSTANCE));
        this.header =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new ValueStateDescriptor<>(
                                spec.name() + ".header", BytePrimitiveArraySerializer.INSTANCE));
    }

    /**
     * Checks the restored headers, and returns the time through which each key group was emptied.
     */
    long[] readHeaders() throws IOException, StateMigrationException {
        long[] removedThrough = new long[keys.length];
        Arrays.fill(removedThrough, Long.MIN_VALUE);
        for (int group : backend.getKeyGroupRange()) {
            select(group);
            byte[] bytes = header.value();
            if (bytes != null) {
                StateHeader found = StateHeader.read(bytes);
                if (!found.signature().equals(signature)) {
                    throw new StateMigrationException(
                            String.format(
                                    "The state holds %s, but the job now needs %s. Undo the change,"
                                            + " or give the operator a new uid to start it without"
                                            + " state.",
                                    found.signature(), signature));
                }
                // As in Flink, time starts afresh after a job was drained.
                if (found.removedThrough() != Long.MAX_VALUE) {
                    removedThrough[group] = found.removedThrough();
                }
            }
        }
        return removedThrough;
    }

    void writeHeaders(IntToLongFunction removedThrough) throws IOException {
        for (int group : backend.getKeyGroupRange()) {
            select(group);
            header.update(new StateHeader(removedThrough.applyAsLong(group), signature).toBytes());
        }
    }

    /** Hands over each restored piece. This comes before any {@link #write}. */
    void readAll(BiConsumer<PieceId, HostTable> reader) throws Exception {
        for (int group : backend.getKeyGroupRange()) {
            select(group);
            for (Map.Entry<Long, byte[]> piece : pieces.entries()) {
                nextNumber = Math.max(nextNumber, piece.getKey() + 1);
                reader.accept(new PieceId(group, piece.getKey()), format.read(piece.getValue()));
            }
        }
    }

    List<PieceId> write(Engine engine, GpuTable table) throws Exception {
        KeyGroups.Sorted sorted =
                new KeyGroups.Sorted(engine, table, TableStateSpec.KEY_GROUP, keys.length);
        List<PieceId> written = new ArrayList<>();
        for (int group : backend.getKeyGroupRange()) {
            for (HostTable piece : sorted.pieces(KeyGroupRange.of(group, group))) {
                select(group);
                pieces.put(nextNumber, format.write(piece));
                written.add(new PieceId(group, nextNumber++));
            }
        }
        return written;
    }

    void delete(PieceId piece) throws Exception {
        select(piece.keyGroup());
        pieces.remove(piece.number());
    }

    private void select(int keyGroup) {
        backend.setCurrentKey(keys[keyGroup]);
    }
}
