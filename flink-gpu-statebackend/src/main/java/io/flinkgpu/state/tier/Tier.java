package io.flinkgpu.state.tier;

import org.apache.flink.annotation.Internal;

/** The places where a chunk can be. A chunk is in at most one of the three memory tiers. */
@Internal
public enum Tier {
    /** On the device, with an allocation for each buffer. */
    LIVE,
    /** On the device, in one allocation. */
    PACKED,

    /** In pinned host memory, in one allocation. */
    HOST,
    /** In a local file, until its task writes it to keyed state. */
    FILE,
    /**
     * In keyed state or in a {@link RowBlockFile}. A chunk stays there when it comes back into
     * memory.
     */
    STORED
}
