package io.flinkgpu.core.memory;

import io.flinkgpu.core.resource.Resource;
import org.apache.flink.annotation.Internal;

/** The memory for an engine's tables, of which a process may take so much and no more. */
@Internal
public interface DeviceMemory {
    /** The limit of an engine that has none. */
    long UNLIMITED = Long.MAX_VALUE;

    long limit();

    long used();

    /** Whether this is how the engine says that the memory is used up. */
    boolean isExhaustion(Throwable failure);

    /** Lowers the limit until the result is closed. Tests run out of memory this way. */
    Resource restrict(long limit);
}
