package io.flinkgpu.operators.join;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Match;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Joins rows whose times are close. A row's time in state is that at which nothing can match it any
 * more, and its mark says whether anything has. An outer join emits a row without a match when it
 * goes.
 */
final class IntervalJoinOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Matcher matcher;
    private final boolean byClock;

    /** For each side, how much later than its row a match may be. */
    private final long[] reach;

    private transient List<IndexedState> states;

    IntervalJoinOperator(
            JobOptions options, Matcher matcher, long lower, long upper, boolean byClock) {
        super(options);
        this.matcher = matcher;
        this.byClock = byClock;
        this.reach = new long[] {-lower, upper};
    }

    @Override
    protected void start() throws Exception {
        openFunctions(matcher.expressions());
        String kind =
                "join within "
                        + Arrays.toString(reach)
                        + " ms"
                        + (byClock ? " of processing time" : "");
        states =
                List.of(
                        indexedState(matcher.stateOf(0, kind)),
                        indexedState(matcher.stateOf(1, kind)));
    }

    @Override
    protected boolean byClock() {
        return byClock;
    }

    @Override
    protected long watermarkDelay() {
        return byClock ? 0 : Math.max(0, Math.max(reach[0], reach[1])) + 1;
    }

    @Override
    protected void process(Workspace work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) -> {
                    try (Workspace own = work.inner()) {
                        add(own, side, byClock ? stamped(own, batch) : batch);
                    }
                });
    }

    private void add(Workspace work, int side, GpuTable batch) {
        long[] times = work.longs(batch, KeyedRows.TIME);
        long[] expiries = shifted(times, reach[side] + 1);
        GpuTable rows = work.with(batch, KeyedRows.TIME, expiries);
        long[] matches = new long[times.length];
        states.get(1 - side)
                .scan(
                        work.longs(batch, KeyedRows.HASH),
                        found -> {
                            try (Workspace step = work.inner()) {
                                probe(step, side, rows, times, found, matches);
                            }
                        });
        long[] closed = closedFor(work, states.get(side), batch);
        BitSet kept = Workspace.rows(times.length, row -> expiries[row] > closed[row]);
        if (matcher.type().givesAlone(side)) {
            matcher.alone(
                    work,
                    side,
                    rows,
                    IntStream.range(0, times.length)
                            .filter(row -> !kept.get(row) && matches[row] == 0)
                            .toArray(),
                    (piece, results, alone) -> emit(piece, results));
        }
        states.get(side).appendUntidily(work.only(work.with(rows, KeyedRows.MARK, matches), kept));
    }

    private static long[] shifted(long[] times, long millis) {
        long[] shifted = new long[times.length];
        for (int row = 0; row < times.length; row++) {
            shifted[row] = times[row] + millis;
        }
        return shifted;
    }

    private void probe(
            Workspace work, int side, GpuTable rows, long[] times, Match found, long[] matches) {
        int other = 1 - side;
        GpuTable others = found.rows();
        long[] otherTimes = shifted(work.longs(others, KeyedRows.TIME), -reach[other] - 1);
        Candidates candidates =
                matcher.candidates(
                                work,
                                side,
                                rows,
                                others,
                                work.order(
                                        others,
                                        List.of(
                                                SortKey.ascending(
                                                        KeyedRows.header(KeyedRows.TIME)))))
                        .between(
                                otherTimes,
                                row -> times[row] - reach[other],
                                row -> times[row] + reach[side]);
        Pairs pairs = matcher.pairs(work, side, rows, others, candidates);
        long[] gained =
                pairs.count(
                        matches,
                        row -> true,
                        (piece, own, theirs) -> emit(piece, pairs.join(piece, own, theirs)));
        if (matcher.type().givesAlone(other)) {
            long[] marks = work.longs(others, KeyedRows.MARK);
            BitSet first = Workspace.rows(marks.length, row -> marks[row] == 0 && gained[row] > 0);
            found.remove(first::get);
            states.get(other)
                    .appendUntidily(work.only(work.with(others, KeyedRows.MARK, gained), first));
        }
    }

    @Override
    protected void closeThrough(long time) {
        for (int side : List.of(0, 1)) {
            if (matcher.type().givesAlone(side)) {
                states.get(side).scanThrough(time, due -> emitUnmatched(side, due.rows()));
            }
            states.get(side).expireThrough(time);
        }
    }

    private void emitUnmatched(int side, GpuTable rows) {
        try (Workspace work = workspace()) {
            matcher.alone(
                    work,
                    side,
                    rows,
                    matcher.whichAlone(work.longs(rows, KeyedRows.MARK)),
                    (piece, results, alone) -> emit(piece, results));
        }
    }
}
