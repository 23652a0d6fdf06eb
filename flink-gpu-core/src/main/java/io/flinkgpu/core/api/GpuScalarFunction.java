package io.flinkgpu.core.api;

import io.flinkgpu.core.function.DeclaredFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;

/**
 * A function that computes a column from columns, for {@link Expressions#call}. The classes of
 * {@code io.flinkgpu.udf} implement it.
 */
@PublicEvolving
public interface GpuScalarFunction {
    /** Returns the form of this function that operators call. */
    @Internal
    DeclaredFunction overBatches();
}
