package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/**
 * The bytes that an engine holds for tables and for host buffers, now and at most.
 *
 * @param pageableBuffers how many host buffers found no room in the pinned pool
 */
@Internal
public record MemoryUse(
        long tableBytes,
        long hostBytes,
        long peakTableBytes,
        long peakHostBytes,
        long pageableBuffers) {}
