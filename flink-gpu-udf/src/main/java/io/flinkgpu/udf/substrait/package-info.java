/**
 * Translates a Substrait plan's relations and expressions into calls on a {@code GpuStream}. Start
 * with {@link io.flinkgpu.udf.substrait.ValidatedPlan}.
 */
@NullMarked
package io.flinkgpu.udf.substrait;

import org.jspecify.annotations.NullMarked;
