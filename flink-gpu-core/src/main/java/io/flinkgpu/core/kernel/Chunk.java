package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;

/** A range of device memory. It owns nothing. */
@Internal
public record Chunk(long address, int length) {}
