package io.flinkgpu.operators.join;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.operators.window.Windows;
import io.flinkgpu.state.table.IndexedState;
import java.util.List;
import java.util.Map;

/**
 * Keeps both sides of each window, which is one of the keys and the rows' time, and joins them when
 * it closes.
 */
final class WindowJoinOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Matcher matcher;
    private final Windows clock;
    private transient List<IndexedState> states;

    WindowJoinOperator(JobOptions options, Matcher matcher, Windows clock) {
        super(options);
        this.matcher = matcher;
        this.clock = clock;
    }

    @Override
    protected void start() throws Exception {
        openFunctions(matcher.expressions());
        states =
                List.of(
                        indexedState(matcher.stateOf(0, "window join")),
                        indexedState(matcher.stateOf(1, "window join")));
    }

    @Override
    protected boolean mayBeLate(long earliest, long watermark) {
        return earliest <= clock.closedThrough(watermark);
    }

    @Override
    protected void process(Workspace work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) ->
                        states.get(side).appendUntidily(onTime(work, states.get(side), batch)));
    }

    @Override
    protected void closeThrough(long watermark) {
        long time = clock.closedThrough(watermark);
        states.get(0).scanThrough(time, due -> join(0, due.rows()));
        if (matcher.type().givesAlone(1)) {
            states.get(1).scanThrough(time, due -> join(1, due.rows()));
        }
        states.forEach(state -> state.expireThrough(time));
    }

    /** The left rows give the pairs, and the right ones only look whether they have any. */
    private void join(int side, GpuTable rows) {
        try (Workspace work = workspace()) {
            long[] matches = new long[rows.rowCount()];
            states.get(1 - side)
                    .scan(
                            work.longs(rows, KeyedRows.HASH),
                            found -> {
                                try (Workspace step = work.inner()) {
                                    Pairs pairs =
                                            matcher.pairs(
                                                    step,
                                                    side,
                                                    rows,
                                                    found.rows(),
                                                    matcher.candidates(
                                                            step, side, rows, found.rows()));
                                    Pairs.Receiver emitter =
                                            (piece, own, theirs) ->
                                                    emit(piece, pairs.join(piece, own, theirs));
                                    if (matcher.type().givesAlone(side)) {
                                        pairs.count(
                                                matches,
                                                row -> false,
                                                side == 0 && matcher.type().givesPairs()
                                                        ? emitter
                                                        : null);
                                    } else {
                                        pairs.forEach(emitter);
                                    }
                                }
                            });
            if (matcher.type().givesAlone(side)) {
                matcher.alone(
                        work,
                        side,
                        rows,
                        matcher.whichAlone(matches),
                        (piece, results, alone) -> emit(piece, results));
            }
        }
    }
}
