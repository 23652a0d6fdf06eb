package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;

/** A compression format that a {@link KernelDevice} writes. */
@Internal
public enum Codec {
    /** A raw LZ4 block, without the LZ4 frame. */
    LZ4,
    /** A raw Snappy block, which begins with its uncompressed length. */
    SNAPPY,
    /** One zstd frame. */
    ZSTD,
    /** One gzip member, with its header and checksum. */
    GZIP
}
