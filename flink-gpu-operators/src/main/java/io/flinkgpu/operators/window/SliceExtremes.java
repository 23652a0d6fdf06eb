package io.flinkgpu.operators.window;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.Sequence;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.MergingState;
import java.io.IOException;
import java.util.function.Supplier;

/**
 * Keeps the rows of {@link WindowExtremes} for a {@link GlobalWindowOperator}: it numbers them as
 * they come, and compacts their state whenever that has doubled.
 */
final class SliceExtremes {
    private static final Expr FIRST_WINDOW = KeyedRows.header(KeyedRows.TIME);

    private final WindowExtremes extremes;
    private final Windows windows;
    private final Sequence sequence;

    /** What tells a new row's slice from the others of its windows, in their order. */
    private final Expr sliceOfArrival;

    private final Expr compactedSlice;
    private long compactedRows;
    private long newRows;

    /** {@code lastColumn} is that of a stored row's last window. */
    SliceExtremes(WindowExtremes extremes, Windows windows, int lastColumn, Sequence sequence) {
        this.extremes = extremes;
        this.windows = windows;
        this.sequence = sequence;
        Expr slice = extremes.slice();
        sliceOfArrival = windows.cumulative() ? FIRST_WINDOW : KeyedRows.header(lastColumn);
        // The closed slices of cumulating windows are never apart again.
        compactedSlice =
                windows.cumulative()
                        ? Exprs.onlyIf(
                                Exprs.compare(Op.GREATER_OR_EQUAL, slice, FIRST_WINDOW), slice)
                        : slice;
    }

    GpuTable stamp(Workspace work, GpuTable admitted) {
        newRows += admitted.rowCount();
        return admitted.rowCount() == 0
                ? admitted
                : extremes.stamp(
                        work, admitted, sliceOfArrival, sequence.next(admitted.rowCount()));
    }

    /** Takes all stored rows of some keys and first windows. */
    GpuTable compact(Workspace work, GpuTable rows) {
        return extremes.compact(work, rows, compactedSlice, windows.mergesLatestSliceFirst());
    }

    /** Takes all rows of some keys in closed windows. */
    GpuTable close(Workspace work, GpuTable rows) {
        return extremes.close(work, rows, windows.mergesLatestSliceFirst());
    }

    /** Less than a batch of new rows is never worth it. */
    void compactIfDoubled(MergingState state, int batchRows, Supplier<Workspace> workspaces) {
        if (newRows <= Math.max(batchRows, compactedRows)) {
            return;
        }
        newRows = 0;
        compactedRows = 0;
        state.rewrite(
                rows -> {
                    try (Workspace work = workspaces.get()) {
                        GpuTable left = compact(work, rows);
                        compactedRows += left.rowCount();
                        return left.retain();
                    }
                });
    }

    void snapshot() throws IOException {
        sequence.snapshot();
    }
}
