/**
 * Table state: keyed state held as rows, whose first columns are their key group and their time.
 * {@link io.flinkgpu.state.table.MergingState} is read by time, and {@link
 * io.flinkgpu.state.table.IndexedState} by key. Both are sets of immutable chunks, which only their
 * task's thread uses. Read their base class {@link io.flinkgpu.state.table.ChunkedState} first.
 */
@NullMarked
package io.flinkgpu.state.table;

import org.jspecify.annotations.NullMarked;
