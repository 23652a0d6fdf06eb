package io.flinkgpu.core.memory;

import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.resource.Resource;
import org.apache.flink.annotation.Internal;

/** Memory that kernels can address, aligned to {@link DeviceLayout#ALIGNMENT} bytes. */
@Internal
public interface DeviceBuffer extends Resource {
    long address();

    long length();
}
