package io.flinkgpu.operators.rank;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.window.Windows;
import io.flinkgpu.state.table.MergingState;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * The operator of a window Top-N. It keeps the best rows of each key and window, and emits them
 * when the window closes. A row's window is both one of its keys and its time in state.
 *
 * <p>{@link TopN#perWindow} creates it. {@link KeyedOperator} describes its ownership and threads.
 */
final class WindowRankOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Ranking ranking;
    private final Windows clock;
    private transient MergingState best;

    WindowRankOperator(JobOptions options, Ranking ranking, Windows clock) {
        super(options);
        this.ranking = ranking;
        this.clock = clock;
    }

    @Override
    protected void openStates() throws Exception {
        best = queue(ranking.stateSpec("top", "windows of"), ranking::keepTopRows);
    }

    @Override
    protected boolean restoresWatermark() {
        return clock.restoresWatermark();
    }

    @Override
    protected boolean mayBeLate(long earliest, long watermark) {
        return earliest <= clock.closedThrough(watermark);
    }

    @Override
    protected void process(BatchScope work, Map<Integer, GpuTable> inputs) {
        enqueue(work, best, dropLateRows(work, best, requireNonNull(inputs.get(0))));
    }

    @Override
    protected void closeThrough(long watermark) {
        best.removeThrough(clock.closedThrough(watermark), this::emit);
    }

    private void emit(GpuTable closed) {
        try (BatchScope work = newBatchScope()) {
            Grouping keys =
                    ranking.arrange(
                            work,
                            closed,
                            SortKey.ascending(KeyedRows.bigintColumn(KeyedRows.TIME)));
            IntStream.Builder rows = IntStream.builder();
            LongStream.Builder ranks = LongStream.builder();
            for (int key = 0; key < keys.count(); key++) {
                int start = keys.starts()[key];
                for (long rank = ranking.top().first();
                        rank <= keys.starts()[key + 1] - start;
                        rank++) {
                    rows.add(keys.order()[start + (int) rank - 1]);
                    ranks.add(rank);
                }
            }
            emit(work, ranking.results(work, closed, rows.build().toArray(), ranks.build()));
        }
    }
}
