package io.flinkgpu.operators.api;

import org.apache.flink.annotation.PublicEvolving;

/** A reusable sequence of steps, for {@link GpuStream#apply}. A Substrait plan is an example. */
@PublicEvolving
@FunctionalInterface
public interface GpuTransform {
    /**
     * Adds the steps to the job. This is called while the job is built.
     *
     * @param input the stream that the first step reads
     * @return the stream of the last step
     */
    GpuStream applyTo(GpuStream input);
}
