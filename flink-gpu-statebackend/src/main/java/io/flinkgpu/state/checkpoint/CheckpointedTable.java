package io.flinkgpu.state.checkpoint;

import io.flinkgpu.state.tier.TieredTable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** One table state, as its backend sees it. The backend calls it on the task's thread. */
@Internal
public interface CheckpointedTable {
    /**
     * The content of a state at a barrier.
     *
     * @param horizons for each of the subtask's key groups, the time up to which its rows count as
     *     removed
     * @param chunks the chunks, the oldest first
     */
    record Snapshot(String name, String signature, List<Long> horizons, List<Chunk> chunks) {}

    /** A chunk, which is sorted by key group, and its removed rows if it has any. */
    record Chunk(TieredTable table, @Nullable RemovedRows removed) {}

    /**
     * Returns the state's content. The time that this takes must not depend on the chunks' sizes.
     *
     * @param checkpoint false for a savepoint, which later checkpoints cannot refer to
     */
    Snapshot snapshot(boolean checkpoint);

    /** Returns the size of the chunks that are newer than the last snapshot for a checkpoint. */
    long newBytes();
}
