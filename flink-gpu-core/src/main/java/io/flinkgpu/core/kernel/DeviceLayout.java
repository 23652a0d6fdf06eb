package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;

/**
 * Computes aligned offsets for many buffers within one allocation, since the number of allocations
 * costs more than their size.
 */
@Internal
public final class DeviceLayout {
    /** cuDF expects buffers to start at, and bitmaps to be padded to, this many bytes. */
    public static final int ALIGNMENT = 64;

    private long size;

    /**
     * Reserves room for a buffer, and returns its offset. Even an empty one gets a distinct offset.
     */
    public long reserve(long bytes) {
        long offset = size;
        size += padded(bytes);
        return offset;
    }

    public long size() {
        return size;
    }

    public static long padded(long bytes) {
        return Math.max(1, (bytes + ALIGNMENT - 1) / ALIGNMENT) * ALIGNMENT;
    }
}
