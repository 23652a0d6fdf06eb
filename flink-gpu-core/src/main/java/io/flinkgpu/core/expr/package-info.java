/**
 * Typed scalar expressions over the columns of a table. The SQL planner and the {@code GpuStream}
 * API build them, and an engine evaluates them for a whole batch at a time.
 *
 * <p>Read {@link io.flinkgpu.core.expr.Expr} first, which is the tree. {@link
 * io.flinkgpu.core.expr.Op} lists the operations and says how to add a scalar function, and {@link
 * io.flinkgpu.core.expr.Exprs} builds expressions by Flink's type rules.
 */
@NullMarked
package io.flinkgpu.core.expr;

import org.jspecify.annotations.NullMarked;
