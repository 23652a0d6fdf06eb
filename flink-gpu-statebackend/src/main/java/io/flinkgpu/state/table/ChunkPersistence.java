package io.flinkgpu.state.table;

import io.flinkgpu.core.resource.Resource;

/**
 * How a state's chunks get into checkpoints and back, which depends on the state backend. Only the
 * task's thread uses it, and the state closes it.
 */
sealed interface ChunkPersistence extends Resource
        permits DirectPersistence, KeyedStatePersistence {
    /** Loads what the backend has restored into the empty set of chunks. */
    void restore() throws Exception;

    /** Called between batches after the state has changed. It may take long. */
    void afterChange();

    /** Called at a barrier, before Flink asks the backend for its snapshot. */
    void beforeSnapshot();
}
