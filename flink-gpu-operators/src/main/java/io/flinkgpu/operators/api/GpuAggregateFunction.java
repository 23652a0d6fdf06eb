package io.flinkgpu.operators.api;

import io.flinkgpu.core.function.DeclaredFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;

/**
 * A user's aggregate function, which gets all the rows of a key and window at once. Create one with
 * {@code io.flinkgpu.udf.PythonFunctions}, and call it with {@link Aggregates#callAggregate}.
 */
@PublicEvolving
public interface GpuAggregateFunction {
    /** Returns the function in the form that operators call. */
    @Internal
    DeclaredFunction overBatches();
}
