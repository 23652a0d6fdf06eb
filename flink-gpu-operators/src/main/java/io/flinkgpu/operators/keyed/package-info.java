/**
 * The base of the operators that keep keyed table state after a shuffle: joins, GROUP BY, Top-N,
 * OVER, and session windows.
 *
 * <p>Read {@link io.flinkgpu.operators.keyed.KeyedRows} first, for the layout of the rows. A {@link
 * io.flinkgpu.operators.keyed.SendOperator} sends them into the shuffle, and a {@link
 * io.flinkgpu.operators.keyed.KeyedOperator} processes them on the other side.
 */
@NullMarked
package io.flinkgpu.operators.keyed;

import org.jspecify.annotations.NullMarked;
