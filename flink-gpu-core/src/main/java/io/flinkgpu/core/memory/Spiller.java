package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/**
 * A holder of device memory, such as table state, that frees some when {@link MemoryGuard} asks.
 */
@Internal
public interface Spiller {
    /**
     * Moves at least this many bytes off the device, or as many as it can, and returns the number
     * moved. Any thread may call this. It must not allocate device memory or wait for a task.
     */
    long spill(long bytes);
}
