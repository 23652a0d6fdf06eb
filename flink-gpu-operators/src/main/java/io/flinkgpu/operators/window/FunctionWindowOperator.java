package io.flinkgpu.operators.window;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.PiecedTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.BitSet;
import java.util.Map;

/**
 * Keeps each row once for each of its open windows, marked by its arrival, and emits what {@link
 * WholeGroups} makes of a window when that closes. A row comes with its time on the zone's clocks.
 */
final class FunctionWindowOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Windows windows;
    private final TableStateSpec spec;
    private final WholeGroups groups;
    private transient MergingState rows;

    FunctionWindowOperator(
            JobOptions options, Windows windows, TableStateSpec spec, WholeGroups groups) {
        super(options);
        this.windows = windows;
        this.spec = spec;
        this.groups = groups;
    }

    @Override
    protected void start() throws Exception {
        rows = queue(spec);
        for (DeclaredFunction function : groups.functions()) {
            openFunction(function);
        }
    }

    @Override
    protected boolean byClock() {
        return windows.assignment() == Windows.Assignment.PROCESSING_TIME;
    }

    @Override
    protected void process(Workspace work, Map<Integer, PiecedTable> inputs) {
        PiecedTable batch = requireNonNull(inputs.get(0));
        int count = batch.rowCount();
        long[] closed = closedFor(rows, batch);
        long[] times = batch.column(KeyedRows.TIME).toLongs();
        long[] next = new long[count];
        long[] last = new long[count];
        long clock = windows.local(now());
        for (int row = 0; row < count; row++) {
            long time = byClock() ? Math.max(clock, closed[row] + 1) : times[row];
            long first = windows.firstOf(time);
            last[row] = windows.isSliced() ? windows.lastOf(time) : first;
            next[row] =
                    first > closed[row]
                            ? first
                            : closed[row] >= last[row]
                                    ? Long.MAX_VALUE
                                    : windows.firstOf(closed[row] + 1);
            countLate(first <= last[row] && next[row] > last[row] ? 1 : 0);
        }
        PiecedTable marked = batch.with(KeyedRows.MARK, arrivals(count));
        for (BitSet open = Workspace.rows(count, row -> next[row] <= last[row]);
                !open.isEmpty();
                open = Workspace.rows(count, row -> next[row] <= last[row])) {
            rows.appendUntidily(marked.with(KeyedRows.TIME, next).only(open));
            open.stream().forEach(row -> next[row] += windows.step());
        }
    }

    @Override
    protected void closeThrough(long watermark) {
        rows.removeThrough(
                windows.closedThrough(watermark),
                closed -> {
                    try (Workspace work = workspace()) {
                        emit(work, groups.apply(work, closed));
                    }
                });
    }
}
