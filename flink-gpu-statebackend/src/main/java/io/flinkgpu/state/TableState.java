package io.flinkgpu.state;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;

/**
 * An operator's keyed state, as rows with a key group and a time. It is checkpointed with the
 * operator's other keyed state, and rescales with it. Only the task's thread uses it.
 */
@Internal
public interface TableState extends Resource {
    /** Opens the state, with the rows that the backend has restored. Its keys are INTs. */
    static TableState open(
            TableStateSpec spec,
            Engine engine,
            CheckpointableKeyedStateBackend<Integer> backend,
            int keyGroups)
            throws Exception {
        return ChunkedTableState.restore(spec, engine, new PieceStore(spec, backend, keyGroups));
    }

    /** Adds rows of this subtask's key groups, whose times all lie within the range. */
    void append(GpuTable rows, TimeRange times);

    /** Removes the rows up to and including this time, and returns them fully merged. */
    Optional<GpuTable> removeThrough(long time);

    /** The latest time given to {@link #removeThrough} for a key group, also before a restore. */
    long removedThrough(int keyGroup);

    /** Writes what has changed to keyed state. The operator calls it in {@code snapshotState}. */
    void snapshot() throws Exception;
}
