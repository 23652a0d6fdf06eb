package io.flinkgpu.core.memory;

import java.util.Optional;
import org.apache.flink.annotation.Internal;

/** Gives code outside an engine access to that engine's memory. All threads share one instance. */
@Internal
public interface EngineMemory {
    /**
     * Returns a host buffer of exactly this size, which may be 0. On the cudf engine it is pinned
     * while the pinned pool has room. Any thread may fill and close it.
     */
    HostBuffer allocateHost(int bytes);

    /**
     * Returns device memory that another process can map, or nothing if the engine keeps its tables
     * in host memory. The buffer lies outside the pool and its limit, and is slow to get and to
     * free.
     */
    default Optional<SharedBuffer> allocateShared(long bytes) {
        return Optional.empty();
    }

    /** Returns the guard. Device memory must be allocated only within work that the guard runs. */
    MemoryGuard guard();
}
