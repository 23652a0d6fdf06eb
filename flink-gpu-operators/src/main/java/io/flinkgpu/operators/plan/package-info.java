/**
 * Turns the relational steps of {@code GpuStream} and SQL into Flink operators. All of this runs in
 * the client, while the job is built. Read {@link io.flinkgpu.operators.plan.Relation} first.
 */
@NullMarked
package io.flinkgpu.operators.plan;

import org.jspecify.annotations.NullMarked;
