package io.flinkgpu.state.table;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.store.BackendAdvice;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.StateMetrics;
import io.flinkgpu.state.tier.Tiers;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.StateMigrationException;

/**
 * What both kinds of table state share. It is checkpointed and rescales with Flink's keyed state.
 */
@Internal
public abstract sealed class ChunkedState implements Resource permits MergingState, IndexedState {
    final Chunks chunks;
    final Compaction compaction;
    private final Snapshots snapshots;
    private boolean untidy;

    ChunkedState(TableStateSpec spec, StateContext context, int sortColumn, long largestSmall)
            throws Exception {
        BackendAdvice.give(spec.title(), context.backend(), context.metrics());
        chunks = new Chunks(spec, context, sortColumn);
        compaction = new Compaction(chunks, this::merge, largestSmall);
        snapshots = new Snapshots(chunks, context);
    }

    /** Finds the rows that the backend has restored, and closes the state if that fails. */
    static <S extends ChunkedState> S restored(S state) throws StateMigrationException {
        try {
            Restore.into(state.chunks);
            return state;
        } catch (Exception | Error e) {
            state.close();
            throw e;
        }
    }

    /** Rows that mean the same as these, and may be fewer. */
    abstract GpuTable merge(GpuTable rows);

    /** Adds rows of this subtask's key groups. */
    public void append(GpuTable rows) {
        appendUntidily(rows);
        tidy();
    }

    /** The same in a time that depends only on these rows, as a checkpoint needs it. */
    public void appendUntidily(GpuTable rows) {
        try (GpuTable merged = merge(rows)) {
            chunks.add(merged);
        }
        changed();
    }

    /**
     * Compacts and writes behind, which may take long. It costs nothing unless the state has
     * changed.
     */
    public void tidy() {
        if (untidy) {
            untidy = false;
            compact();
            snapshots.writeBehind();
        }
    }

    void changed() {
        untidy = true;
    }

    void compact() {
        compaction.run();
    }

    /** Whether it holds no chunk. One that does may still have only rows that are gone. */
    public boolean isEmpty() {
        return chunks.all().isEmpty();
    }

    /**
     * The time up to which a key group's rows are gone. See {@link TableStateSpec#keepsHorizon}.
     */
    public long removedThrough(int keyGroup) {
        return chunks.horizon().of(keyGroup);
    }

    /** The latest time that a restore has opened again, or {@code Long.MIN_VALUE}. */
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

    public Tiers tiers() {
        return chunks.placement().tiers();
    }

    @Override
    public void close() {
        chunks.close();
    }
}
