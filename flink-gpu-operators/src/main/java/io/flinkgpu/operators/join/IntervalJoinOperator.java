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
 * The operator of an interval join, which pairs rows with equal keys whose times differ by no more
 * than the join's bounds. Its inputs and results are inserts.
 *
 * <p>Each side has a state of {@link KeyedRows}. A batch probes the other side's state, and is then
 * stored. A stored row's time column holds the time at which it expires, because no later row can
 * match it. In an outer join, its {@link KeyedRows#MATCH_COUNT} is zero until it has had a match,
 * and a row that expires without one is emitted padded with NULLs.
 *
 * <p>{@link Join#interval} creates it. {@link KeyedOperator} describes its ownership and threads.
 */
final class IntervalJoinOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Matcher matcher;
    private final boolean byClock;

    /** For each side, how many milliseconds later than one of its rows a matching row may be. */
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
                    try (Workspace sideWork = work.inner()) {
                        joinAndStore(sideWork, side, byClock ? stamped(sideWork, batch) : batch);
                    }
                });
    }

    /** Joins one side's batch with the other side's state, and stores the rows not yet expired. */
    private void joinAndStore(Workspace work, int side, GpuTable batch) {
        long[] times = work.longs(batch, KeyedRows.TIME);
        long[] expiries = shifted(times, reach[side] + 1);
        GpuTable rows = work.with(batch, KeyedRows.TIME, expiries);
        long[] matchCounts = new long[times.length];
        states.get(1 - side)
                .scan(
                        work.longs(batch, KeyedRows.HASH),
                        found -> {
                            try (Workspace step = work.inner()) {
                                probe(step, side, rows, times, found, matchCounts);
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
                            .filter(row -> !kept.get(row) && matchCounts[row] == 0)
                            .toArray(),
                    (piece, results, indexes) -> emit(piece, results));
        }
        states.get(side).appendUntidily(work.only(work.with(rows, KeyedRows.MATCH_COUNT, matchCounts), kept));
    }

    private static long[] shifted(long[] times, long millis) {
        long[] shifted = new long[times.length];
        for (int row = 0; row < times.length; row++) {
            shifted[row] = times[row] + millis;
        }
        return shifted;
    }

    /**
     * Emits the pairs of a batch and some stored rows of the other side. Adds each probe row's
     * matches to {@code matchCounts}, and records which stored rows have got their first match.
     */
    private void probe(
            Workspace work, int side, GpuTable probeRows, long[] probeTimes, Match found, long[] matchCounts) {
        int other = 1 - side;
        GpuTable buildRows = found.rows();
        long[] buildTimes = shifted(work.longs(buildRows, KeyedRows.TIME), -reach[other] - 1);
        Candidates candidates =
                matcher.candidates(
                                work,
                                side,
                                probeRows,
                                buildRows,
                                work.order(
                                        buildRows,
                                        List.of(
                                                SortKey.ascending(
                                                        KeyedRows.header(KeyedRows.TIME)))))
                        .between(
                                buildTimes,
                                row -> probeTimes[row] - reach[other],
                                row -> probeTimes[row] + reach[side]);
        Pairs pairs = matcher.pairs(work, side, probeRows, buildRows, candidates);
        long[] newMatches =
                pairs.count(
                        matchCounts,
                        row -> true,
                        (piece, probeIndexes, buildIndexes) -> emit(piece, pairs.join(piece, probeIndexes, buildIndexes)));
        if (matcher.type().givesAlone(other)) {
            long[] storedCounts = work.longs(buildRows, KeyedRows.MATCH_COUNT);
            BitSet firstMatched = Workspace.rows(storedCounts.length, row -> storedCounts[row] == 0 && newMatches[row] > 0);
            found.remove(firstMatched::get);
            states.get(other)
                    .appendUntidily(work.only(work.with(buildRows, KeyedRows.MATCH_COUNT, newMatches), firstMatched));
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
                    matcher.whichAlone(work.longs(rows, KeyedRows.MATCH_COUNT)),
                    (piece, results, indexes) -> emit(piece, results));
        }
    }
}
