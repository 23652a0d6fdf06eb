package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;

/** A range of device memory. It does not own the memory. */
@Internal
public record DeviceRange(long address, int length) {}
