/**
 * Keyed state as rows, which begin with their key group and their time. {@link
 * io.flinkgpu.state.table.MergingState} is read by time, and {@link
 * io.flinkgpu.state.table.IndexedState} by key. Both are sets of immutable chunks, and only their
 * task's thread uses them.
 */
@NullMarked
package io.flinkgpu.state.table;

import org.jspecify.annotations.NullMarked;
