package io.flinkgpu.operators.window;

import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.metrics.Counter;

/** Puts the partial results that come from the shuffle into the windows that are open for them. */
final class Arrivals {
    private final Windows windows;
    private final MergingState state;
    private final Counter lateRows;
    private final int countColumn;

    /** Without slices, a row's first window is also its last. */
    private final int lastColumn;

    Arrivals(Windows windows, TableStateSpec spec, MergingState state, Counter lateRows) {
        this.windows = windows;
        this.state = state;
        this.lateRows = lateRows;
        this.countColumn = spec.schema().getFieldCount() - spec.reductions().size();
        this.lastColumn = windows.isSliced() ? countColumn - 1 : TableStateSpec.TIME;
    }

    int lastColumn() {
        return lastColumn;
    }

    /** As in Flink, a row is late only if all its windows are closed. */
    HostTable admit(HostTable rows, long now) {
        HostColumn groups = rows.column(TableStateSpec.KEY_GROUP);
        HostColumn counts = rows.column(countColumn);
        long[] firsts = rows.column(TableStateSpec.TIME).toLongs();
        long[] lasts = rows.column(lastColumn).toLongs();
        boolean byClock = windows.assignment() == Windows.Assignment.PROCESSING_TIME;
        long localNow = windows.local(now);
        BitSet admitted = new BitSet(rows.rowCount());
        for (int row = 0; row < rows.rowCount(); row++) {
            long closed = state.removedThrough(groups.getInt(row));
            if (byClock) {
                // The clock may be behind that of the machine that wrote the state.
                long time = Math.max(localNow, closed + 1);
                firsts[row] = windows.firstOf(time);
                lasts[row] = windows.lastOf(time);
            }
            if (lasts[row] < firsts[row]) {
                continue; // It lies in a gap between windows.
            }
            if (lasts[row] <= closed) {
                lateRows.inc(counts.isNull(row) ? 0 : Math.abs(counts.getLong(row)));
            } else {
                firsts[row] = firsts[row] > closed ? firsts[row] : windows.firstOf(closed + 1);
                admitted.set(row);
            }
        }
        List<HostColumn> columns = new ArrayList<>(rows.columns());
        columns.set(lastColumn, HostColumn.ofLongs(lasts));
        columns.set(TableStateSpec.TIME, HostColumn.ofLongs(firsts));
        return HostTable.of(rows.rowCount(), columns).only(admitted);
    }
}
