package io.flinkgpu.core.resource;

import org.apache.flink.annotation.Internal;

/**
 * An {@link AutoCloseable} that throws no checked exception. It usually holds native memory, or
 * undoes a temporary change when it is closed. Whoever creates or retains one closes it.
 */
@Internal
public interface Resource extends AutoCloseable {
    @Override
    void close();
}
