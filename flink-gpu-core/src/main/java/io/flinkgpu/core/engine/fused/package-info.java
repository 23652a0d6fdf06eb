/**
 * The Java side of two CUDA kernels that each replace many calls to cuDF.
 *
 * <p>expression.cu evaluates all expressions of a projection or filter in one launch, with the
 * JVM's results where cuDF's own operations differ from them. Read {@link
 * io.flinkgpu.core.engine.fused.FusedEvaluator} first. gather.cu gathers all columns of a table in
 * at most two launches; see {@link io.flinkgpu.core.engine.fused.GatherLaunch}.
 */
@NullMarked
package io.flinkgpu.core.engine.fused;

import org.jspecify.annotations.NullMarked;
