package io.flinkgpu.operators.api;

import org.apache.flink.annotation.PublicEvolving;

/** Some steps as one, for {@link GpuStream#apply}. A Substrait plan is one. */
@PublicEvolving
@FunctionalInterface
public interface GpuTransform {
    /** Adds the steps to the job, and returns the stream of the last. */
    GpuStream applyTo(GpuStream input);
}
