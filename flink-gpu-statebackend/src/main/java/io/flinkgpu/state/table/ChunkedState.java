package io.flinkgpu.state.table;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.store.BackendAdvice;
import io.flinkgpu.state.tier.SharedTiers;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.StateMetrics;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.StateMigrationException;

/**
 * The base of both kinds of table state: keyed state that is a set of immutable chunks of rows. It
 * is checkpointed and rescaled as part of Flink's keyed state.
 *
 * <p>An operator opens a state when it initializes, calls {@link #snapshot} at each checkpoint, and
 * closes it, which frees its chunks. Only the task's thread may call these methods. The state
 * copies the tables that it is given, so the caller still closes them.
 */
@Internal
public abstract sealed class ChunkedState implements Resource permits MergingState, IndexedState {
    final ChunkSet chunks;
    final Compaction compaction;
    private final SnapshotWriter snapshots;
    private boolean needsCompaction;

    ChunkedState(TableStateSpec spec, StateContext context, int sortColumn, long largestSmall)
            throws Exception {
        BackendAdvice.report(spec.title(), context.backend(), context.metrics());
        chunks = new ChunkSet(spec, context, sortColumn);
        compaction = new Compaction(chunks, this::merge, largestSmall);
        snapshots = new SnapshotWriter(chunks, context);
    }

    /** Loads the chunks that the backend has restored, and closes the state if that fails. */
    static <S extends ChunkedState> S restored(S state) throws StateMigrationException {
        try {
            ChunkRestorer.into(state.chunks);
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
        }
        changed();
    }

    /**
     * Compacts the chunks and writes older ones to keyed state, which may take long. It does
     * nothing unless the state has changed since the last call.
     */
    public void compactIfChanged() {
        if (needsCompaction) {
            needsCompaction = false;
            compact();
            snapshots.writeBehind();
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

    /** Writes what has changed to keyed state. The operator calls it in {@code snapshotState}. */
    public void snapshot() {
        compaction.dropEmpty();
        snapshots.flush();
    }

    public StateMetrics metrics() {
        return chunks.placement().metrics();
    }

    public SharedTiers tiers() {
        return chunks.placement().tiers();
    }

    @Override
    public void close() {
        chunks.close();
    }
}
