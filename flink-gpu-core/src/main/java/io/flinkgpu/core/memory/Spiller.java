package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/** Holds device memory that it can give up. */
@Internal
public interface Spiller {
    /**
     * Moves at least this many bytes off the device, or all that it can, and returns how many. Any
     * thread may call this. It allocates no device memory, and waits for no task.
     */
    long spill(long bytes);
}
