package io.flinkgpu.operators.api;

import io.flinkgpu.core.function.DeclaredFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;

/**
 * A function over all the rows of a key and window, for {@link Aggregates#callAggregate}. {@code
 * io.flinkgpu.udf.PythonFunctions} gives them.
 */
@PublicEvolving
public interface GpuAggregateFunction {
    @Internal
    DeclaredFunction overBatches();
}
