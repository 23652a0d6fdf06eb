package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/** Device memory that another process on the same GPU can map. */
@Internal
public interface SharedBuffer extends DeviceBuffer {
    /** What {@code cudaIpcOpenMemHandle} takes. */
    byte[] handle();
}
