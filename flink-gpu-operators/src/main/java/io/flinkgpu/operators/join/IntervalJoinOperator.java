package io.flinkgpu.operators.join;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.state.table.FoundRows;
import io.flinkgpu.state.table.IndexedState;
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

    private final JoinMatcher matcher;
    private final boolean byClock;

    /** For each side, how many milliseconds later than one of its rows a matching row may be. */
    private final long[] reach;

    private transient List<IndexedState> states;

    IntervalJoinOperator(
            JobOptions options, JoinMatcher matcher, long lower, long upper, boolean byClock) {
        super(options);
        this.matcher = matcher;
        this.byClock = byClock;
        this.reach = new long[] {-lower, upper};
    }

    @Override
    protected void openStates() throws Exception {
        openFunctions(matcher.expressions());
        String kind =
                "join within "
                        + Arrays.toString(reach)
                        + " ms"
                        + (byClock ? " of processing time" : "");
        states =
                List.of(
                        indexedState(matcher.stateSpec(0, kind)),
                        indexedState(matcher.stateSpec(1, kind)));
    }

    @Override
    protected boolean byProcessingTime() {
        return byClock;
    }

    @Override
    protected long watermarkDelay() {
        return byClock ? 0 : Math.max(0, Math.max(reach[0], reach[1])) + 1;
    }

    @Override
    protected void process(BatchScope work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) -> {
                    try (BatchScope sideWork = work.inner()) {
                        joinAndStore(
                                sideWork,
                                side,
                                byClock ? withProcessingTime(sideWork, batch) : batch);
                    }
                });
    }

    /** Joins one side's batch with the other side's state, and stores the rows not yet expired. */
    private void joinAndStore(BatchScope work, int side, GpuTable batch) {
        long[] times = work.longs(batch, KeyedRows.TIME);
        long[] expiries = shifted(times, reach[side] + 1);
        GpuTable rows = work.replaceColumn(batch, KeyedRows.TIME, expiries);
        long[] matchCounts = new long[times.length];
        states.get(1 - side)
                .scan(
                        work.longs(batch, KeyedRows.HASH),
                        found -> {
                            try (BatchScope step = work.inner()) {
                                probe(step, side, rows, times, found, matchCounts);
                            }
                        });
        long[] closed = closedTimes(work, states.get(side), batch);
        BitSet kept = BatchScope.indexesWhere(times.length, row -> expiries[row] > closed[row]);
        if (matcher.type().emitsUnpaired(side)) {
            matcher.forEachUnpaired(
                    work,
                    side,
                    rows,
                    IntStream.range(0, times.length)
                            .filter(row -> !kept.get(row) && matchCounts[row] == 0)
                            .toArray(),
                    (piece, results, indexes) -> emit(piece, results));
        }
        states.get(side)
                .appendWithoutCompaction(
                        work.keepRows(
                                work.replaceColumn(rows, KeyedRows.MATCH_COUNT, matchCounts),
                                kept));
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
            BatchScope work,
            int side,
            GpuTable probeRows,
            long[] probeTimes,
            FoundRows found,
            long[] matchCounts) {
        int other = 1 - side;
        GpuTable buildRows = found.rows();
        long[] buildTimes = shifted(work.longs(buildRows, KeyedRows.TIME), -reach[other] - 1);
        JoinCandidates candidates =
                matcher.candidates(
                                work,
                                side,
                                probeRows,
                                buildRows,
                                work.sortOrder(
                                        buildRows,
                                        List.of(
                                                SortKey.ascending(
                                                        KeyedRows.bigintColumn(KeyedRows.TIME)))))
                        .between(
                                buildTimes,
                                row -> probeTimes[row] - reach[other],
                                row -> probeTimes[row] + reach[side]);
        JoinPairs pairs = matcher.pairs(work, side, probeRows, buildRows, candidates);
        long[] newMatches =
                pairs.countMatches(
                        matchCounts,
                        row -> true,
                        (piece, probeIndexes, buildIndexes) ->
                                emit(
                                        piece,
                                        pairs.gatherResults(piece, probeIndexes, buildIndexes)));
        if (matcher.type().emitsUnpaired(other)) {
            long[] storedCounts = work.longs(buildRows, KeyedRows.MATCH_COUNT);
            BitSet firstMatched =
                    BatchScope.indexesWhere(
                            storedCounts.length,
                            row -> storedCounts[row] == 0 && newMatches[row] > 0);
            found.remove(firstMatched::get);
            states.get(other)
                    .appendWithoutCompaction(
                            work.keepRows(
                                    work.replaceColumn(
                                            buildRows, KeyedRows.MATCH_COUNT, newMatches),
                                    firstMatched));
        }
    }

    @Override
    protected void closeThrough(long time) {
        for (int side : List.of(0, 1)) {
            if (matcher.type().emitsUnpaired(side)) {
                states.get(side).scanThrough(time, due -> emitUnmatched(side, due.rows()));
            }
            states.get(side).expireThrough(time);
        }
    }

    private void emitUnmatched(int side, GpuTable rows) {
        try (BatchScope work = newBatchScope()) {
            matcher.forEachUnpaired(
                    work,
                    side,
                    rows,
                    matcher.unpairedRows(work.longs(rows, KeyedRows.MATCH_COUNT)),
                    (piece, results, indexes) -> emit(piece, results));
        }
    }
}
