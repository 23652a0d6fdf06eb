package io.flinkgpu.core.resource;

import org.apache.flink.annotation.Internal;

/** Something that holds native memory. Whoever creates or retains one closes it. */
@Internal
public interface Resource extends AutoCloseable {
    @Override
    void close();
}
