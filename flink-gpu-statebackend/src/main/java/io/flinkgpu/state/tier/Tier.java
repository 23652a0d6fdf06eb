package io.flinkgpu.state.tier;

import org.apache.flink.annotation.Internal;

/** The places where a chunk can be. It is in at most one of those in memory. */
@Internal
public enum Tier {
    /** On the device, with an allocation for each buffer. */
    LIVE,
    /** On the device, in one allocation. */
    PACKED,
    HOST,
    /** In a local file, until its task writes it to keyed state. */
    FILE,
    /** In keyed state. A chunk stays there when it comes back into memory. */
    STORED
}
