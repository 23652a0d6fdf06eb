package io.flinkgpu.operators.api;

import io.flinkgpu.core.function.DeclaredFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;

/**
 * A user's function that turns each batch into a table of any number of rows, for {@link
 * GpuStream#map}. The classes of {@code io.flinkgpu.udf} implement this interface.
 */
@PublicEvolving
public interface GpuTableFunction {
    /** Returns the function in the form that operators call. */
    @Internal
    DeclaredFunction overBatches();
}
