/**
 * The aggregate functions, which GROUP BY, windows, OVER and {@code GpuBatch} share. Read {@link
 * io.flinkgpu.operators.aggregate.AggregateCall} first. It expresses each built-in function through
 * the few reductions that an engine has, such as SUM, MIN and MAX.
 *
 * <h2>Adding a built-in aggregate</h2>
 *
 * <p>An existing aggregate under another name needs no step 1. For example, a logical AND is the
 * MIN of a BOOLEAN.
 *
 * <ol>
 *   <li>Add a constant to {@link io.flinkgpu.operators.aggregate.AggregateCall.Kind}, and a case to
 *       {@link io.flinkgpu.operators.aggregate.AggregateCall#result}. The case registers the
 *       accumulators that it needs, and returns the expression that computes the result from them.
 *       AVG is a short example.
 *   <li>For {@code GpuStream}, add a factory method to {@link
 *       io.flinkgpu.operators.api.Aggregates}.
 *   <li>If Flink's SQL has the function, map it to the new constant in {@code AggregateCalls}, in
 *       the module {@code flink-gpu-sql}, and name it in the descriptions in {@code GpuOperators}.
 *       It needs a new plan version, as docs/development.md explains.
 *   <li>Add cases to {@code GroupByTest}, {@code OverTest} and {@code AggregateParityTest}.
 * </ol>
 *
 * <p>An aggregate that is computed from sums needs nothing more: no operator, engine or kernel
 * changes, and FILTER, DISTINCT and retractions work. A minimum or maximum cannot be subtracted
 * from, so under retraction the operators keep all values of an aggregate that selects one of them.
 * Such an aggregate must be added to {@link
 * io.flinkgpu.operators.aggregate.AggregateCall.Kind#selectsOneValue} and {@link
 * io.flinkgpu.operators.aggregate.AggregateCall#reduction}, and {@code group.RetractableValues}
 * must learn to pick its value. One that the existing reductions cannot express needs a new {@link
 * io.flinkgpu.core.engine.Reduction} in both engines.
 *
 * <p>A job can also bring an aggregate of its own, as a {@link
 * io.flinkgpu.operators.api.GpuAggregateFunction}.
 */
@NullMarked
package io.flinkgpu.operators.aggregate;

import org.jspecify.annotations.NullMarked;
