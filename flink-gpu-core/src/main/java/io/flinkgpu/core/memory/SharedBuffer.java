package io.flinkgpu.core.memory;

import org.apache.flink.annotation.Internal;

/** Device memory that another process on the same GPU can map. */
@Internal
public interface SharedBuffer extends DeviceBuffer {
    /**
     * Returns the CUDA IPC handle, which the other process passes to {@code cudaIpcOpenMemHandle}.
     */
    byte[] handle();
}
