package io.flinkgpu.state.table;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.checkpoint.TableKeyedBackend;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.tier.SharedTiers;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.StateMetrics;
import org.apache.flink.annotation.Internal;

/**
 * The base of both kinds of table state: keyed state that is a set of immutable chunks of rows. Its
 * {@link ChunkPersistence} gets it into checkpoints.
 *
 * <p>An operator opens a state when it initializes, calls {@link #snapshot} at each checkpoint, and
 * closes it, which frees its chunks. Only the task's thread may call these methods. The state
 * copies the tables that it is given, so the caller still closes them.
 */
@Internal
public abstract sealed class ChunkedState implements Resource permits MergingState, IndexedState {
    final ChunkSet chunks;
    final Compaction compaction;
    private final ChunkPersistence persistence;
    private boolean needsCompaction;

    /**
     * Creates an empty state.
     *
     * @param readsByKey whether single rows are read. The GPU state backend then spills to files of
     *     small blocks, and otherwise to RocksDB.
     */
    ChunkedState(
            TableStateSpec spec,
            StateContext context,
            int sortColumn,
            long largestSmall,
            boolean readsByKey)
            throws Exception {
        if (context.backend() instanceof TableKeyedBackend backend) {
            PieceStore store =
                    readsByKey
                            ? null
                            : new PieceStore(
                                    spec.name(),
                                    spec.title(),
                                    backend.rocksDb(),
                                    context.keyGroups());
            chunks = new ChunkSet(spec, context, sortColumn, store);
            persistence = new DirectPersistence(chunks, context, backend);
        } else {
            PieceStore store =
                    new PieceStore(
                            spec.name(), spec.title(), context.backend(), context.keyGroups());
            chunks = new ChunkSet(spec, context, sortColumn, store);
            persistence = new KeyedStatePersistence(chunks, context);
        }
        compaction = new Compaction(chunks, this::merge, largestSmall);
    }

    /** Loads the chunks that the backend has restored, and closes the state if that fails. */
    static <S extends ChunkedState> S restored(S state) throws Exception {
        try {
            ((ChunkedState) state).persistence.restore();
            if (!state.chunks.spec().keepsHorizon()) {
                state.chunks.horizon().forgetRestored();
            }
            return state;
        } catch (Exception | Error e) {
            state.close();
            throw e;
        }
    }

    /** Returns equivalent rows, which may be fewer. The caller closes the result. */
    abstract GpuTable merge(GpuTable rows);

    /**
     * Adds rows, which must belong to this subtask's key groups, and then calls {@link
     * #compactIfChanged}.
     */
    public void append(GpuTable rows) {
        appendWithoutCompaction(rows);
        compactIfChanged();
    }

    /**
     * Adds rows without compacting. The time that this takes depends only on these rows, so it may
     * be called during a checkpoint.
     */
    public void appendWithoutCompaction(GpuTable rows) {
        try (GpuTable merged = merge(rows)) {
            chunks.add(merged);
            metrics().bytesAdded.inc(merged.sizeInBytes());
        }
        changed();
    }

    /**
     * Compacts the chunks, and writes some to disk or waits for an upload, which may take long. It
     * does nothing unless the state has changed since the last call.
     */
    public void compactIfChanged() {
        if (needsCompaction) {
            needsCompaction = false;
            compact();
            persistence.afterChange();
        }
    }

    void changed() {
        needsCompaction = true;
    }

    void compact() {
        compaction.run();
    }

    /** Whether the state has no chunks. It may have chunks although all their rows were removed. */
    public boolean isEmpty() {
        return chunks.all().isEmpty();
    }

    /**
     * Returns a key group's horizon: the time up to and including which its rows were removed. See
     * {@link TableStateSpec#keepsHorizon}.
     */
    public long removedThrough(int keyGroup) {
        return chunks.horizon().of(keyGroup);
    }

    /**
     * Returns the latest horizon that the restore has forgotten, so that rows up to that time are
     * accepted again, or {@code Long.MIN_VALUE} if there is none.
     */
    public long reopenedThrough() {
        return chunks.horizon().forgotten();
    }

    /**
     * Prepares the state for the backend's snapshot. The operator calls it in {@code
     * snapshotState}.
     */
    public void snapshot() {
        compaction.dropEmpty();
        persistence.beforeSnapshot();
    }

    public StateMetrics metrics() {
        return chunks.placement().metrics();
    }

    public SharedTiers tiers() {
        return chunks.placement().tiers();
    }

    @Override
    public void close() {
        persistence.close();
        chunks.close();
    }
}
