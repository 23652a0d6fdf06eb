/** Lets Flink SQL's planner use the operators behind {@code GpuStream}. */
@NullMarked
package io.flinkgpu.sql;

import org.jspecify.annotations.NullMarked;
