package io.flinkgpu.operators.api;

import java.io.Serializable;
import org.apache.flink.annotation.PublicEvolving;
import org.jspecify.annotations.Nullable;

/**
 * Works on a batch of keyed rows, with the table state of their keys. A batch has many keys, and
 * where one batch ends and the next begins is not defined.
 */
@PublicEvolving
@FunctionalInterface
public interface KeyedGpuFunction extends Serializable {
    /**
     * The rows of a key that came from one subtask are in the order in which they came. The
     * arguments, and all that is made of them, are valid until this returns.
     *
     * @return the rows to emit, or null for none
     */
    @Nullable GpuBatch process(GpuBatch batch, TableState state) throws Exception;
}
