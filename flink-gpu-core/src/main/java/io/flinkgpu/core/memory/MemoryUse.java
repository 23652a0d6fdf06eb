package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/**
 * The current and peak bytes that an engine holds for tables and for host buffers.
 *
 * @param pageableBuffers how many host buffers were pageable because the pinned pool was full
 */
@Internal
public record MemoryUse(
        long tableBytes,
        long hostBytes,
        long peakTableBytes,
        long peakHostBytes,
        long pageableBuffers) {}
