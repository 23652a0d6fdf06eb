package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;

/** A compression format that a {@link KernelDevice} writes. */
@Internal
public enum Codec {
    /** A bare block, without LZ4's frame. */
    LZ4,
    /** A bare block, which begins with its length. */
    SNAPPY,
    /** One frame. */
    ZSTD,
    /** One member, with its header and checksum. */
    GZIP
}
