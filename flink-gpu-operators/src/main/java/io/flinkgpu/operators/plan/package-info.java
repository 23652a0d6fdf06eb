/** Turns the steps of a stream into Flink operators, while the job is built. */
@NullMarked
package io.flinkgpu.operators.plan;

import org.jspecify.annotations.NullMarked;
