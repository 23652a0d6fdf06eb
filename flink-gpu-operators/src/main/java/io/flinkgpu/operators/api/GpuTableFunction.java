package io.flinkgpu.operators.api;

import io.flinkgpu.core.function.DeclaredFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;

/**
 * A function that makes a table of each batch, for {@link GpuStream#map}. The classes of {@code
 * io.flinkgpu.udf} implement it.
 */
@PublicEvolving
public interface GpuTableFunction {
    @Internal
    DeclaredFunction overBatches();
}
