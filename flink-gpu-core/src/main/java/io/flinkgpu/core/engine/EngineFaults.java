package io.flinkgpu.core.engine;

import java.util.Optional;
import org.apache.flink.annotation.Internal;

/** Tells whether an engine can still work. Any thread may ask. */
@Internal
public interface EngineFaults {
    /**
     * Returns the CUDA error after which nothing works on the device in this process, if there has
     * been one.
     */
    Optional<RuntimeException> fatalFault();
}
