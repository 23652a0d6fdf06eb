package io.flinkgpu.core.kernel;

import org.apache.flink.annotation.Internal;
import io.flinkgpu.core.memory.Resource;

/** Memory that kernels can address, aligned to {@link DeviceLayout#ALIGNMENT} bytes. */
@Internal
public interface DeviceBuffer extends Resource {
    long address();

    long length();
}
