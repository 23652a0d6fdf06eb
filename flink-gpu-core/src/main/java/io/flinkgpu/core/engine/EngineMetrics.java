package io.flinkgpu.core.engine;

import io.flinkgpu.core.memory.MemoryUse;
import org.apache.flink.annotation.Internal;

/** An engine's counters, over all tasks of the process. Any thread may read them. */
@Internal
public interface EngineMetrics {
    /** Returns how many rows the expression kernel has left for the host to evaluate. */
    long deferredRows();

    /** Returns how much memory the engine holds, now and at its peak. */
    MemoryUse memoryUse();
}
