package io.flinkgpu.operators.join;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.WaitingKeys;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowKindBytes;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.state.table.FoundRows;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/**
 * The operator of an event-time temporal join. Left rows wait in a queue for the watermark, and
 * each is then joined to the version of its key that was valid at its time. The right rows are the
 * versions. A retraction on the right is a version that matches nothing.
 *
 * <p>Both states hold {@link KeyedRows} with their {@link KeyedRows#ARRIVAL} number. Since that
 * overwrites {@link KeyedRows#ROW_KIND}, the row kind is one more column at the end.
 *
 * <p>{@link Join#temporal} creates it. {@link KeyedOperator} describes its ownership and threads.
 */
final class TemporalJoinOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final JoinMatcher matcher;
    private final List<KeyedRows> sides;
    private final List<Expr> times;
    private final Duration lifetime;
    private transient MergingState waiting;
    private transient WaitingKeys waitingKeys;
    private transient IndexedState versions;

    /** The last watermark. Only a late left row can still have a time at or before it. */
    private transient long joinedThrough;

    /**
     * The first arrival number since the restore. Rows with a lower one come from the checkpoint,
     * and the watermark from before the restore applies to them.
     */
    private transient long firstArrival;

    /**
     * Creates the operator.
     *
     * @param sides the layouts in state. Unlike the matcher's, they end in a row kind column.
     * @param times each side's event time, as a BIGINT expression over its columns
     */
    TemporalJoinOperator(
            JobOptions options,
            JoinMatcher matcher,
            List<KeyedRows> sides,
            List<Expr> times,
            Duration lifetime) {
        super(options);
        this.matcher = matcher;
        this.sides = sides;
        this.times = times;
        this.lifetime = lifetime;
    }

    @Override
    protected void openStates() throws Exception {
        openFunctions(matcher.expressions());
        waiting = queueWithLateRows(specOf("left", 0), sides.get(0).shiftPastHeader(times.get(0)));
        waitingKeys = new WaitingKeys(waiting, lifetime);
        versions = expiringState(specOf("right", 1), lifetime);
        joinedThrough = Long.MIN_VALUE;
        firstArrival = nextArrivalNumbers(1)[0];
    }

    @Override
    protected void beforeExpiry() {
        waitingKeys
                .hashesToRefresh(engine(), now())
                .forEach(hashes -> refreshTtl(versions, hashes));
    }

    private TableStateSpec specOf(String name, int side) {
        return TableStateSpec.of(
                name,
                sides.get(side).schema(),
                "temporal join of "
                        + sides.get(side)
                        + " at "
                        + KeyedRows.describe(List.of(times.get(side))));
    }

    @Override
    protected void process(BatchScope work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) -> {
                    long[] hashes = work.longs(batch, KeyedRows.HASH);
                    // As in Flink, a row of either side refreshes the key's time to live.
                    refreshTtl(versions, hashes);
                    if (side == 0) {
                        enqueue(work, waiting, batch);
                        return;
                    }
                    versions.appendWithoutCompaction(
                            work.replaceColumn(
                                    withProcessingTime(work, batch),
                                    KeyedRows.ARRIVAL,
                                    nextArrivalNumbers(batch.rowCount())));
                    // This removes the old versions of keys for which no left row comes.
                    versions.scanWholeKeys(
                            versions.dueForMerging(hashes),
                            (asked, found) -> {
                                try (BatchScope step = work.inner()) {
                                    pruneVersions(step, found);
                                }
                            });
                });
    }

    @Override
    protected void closeThrough(long watermark) {
        waiting.removeThrough(
                watermark,
                due -> {
                    try (BatchScope work = newBatchScope()) {
                        GpuTable rows =
                                work.gather(
                                        due,
                                        work.sortOrder(
                                                due,
                                                List.of(
                                                        SortKey.ascending(
                                                                KeyedRows.bigintColumn(
                                                                        KeyedRows.ARRIVAL)))));
                        versions.scanWholeKeys(
                                work.longs(rows, KeyedRows.HASH),
                                (asked, found) -> {
                                    try (BatchScope step = work.inner()) {
                                        join(step, step.keepRows(rows, asked), found);
                                    }
                                });
                    }
                });
        joinedThrough = watermark;
    }

    /** Emits the results of left rows that are due, given all stored versions of their keys. */
    private void join(BatchScope work, GpuTable rows, FoundRows found) {
        GpuTable versionRows = found.rows();
        long[] versionKinds = kindsOf(work, 1, versionRows);
        long[] kinds = kindsOf(work, 0, rows);
        JoinCandidates candidates =
                matcher.candidates(work, 0, rows, versionRows, pruneVersions(work, found))
                        .asOf(
                                timesOf(work, 1, versionRows),
                                timesOf(work, 0, rows),
                                row -> !RowKindBytes.retracts(versionKinds[row]));
        JoinPairs pairs = matcher.pairs(work, 0, rows, versionRows, candidates);
        pairs.forEachInProbeOrder(
                matcher.type() == JoinType.LEFT,
                (piece, probeIndexes, buildIndexes) ->
                        emit(
                                piece,
                                pairs.gatherResults(piece, probeIndexes, buildIndexes),
                                RowKindBytes.of(probeIndexes, row -> kinds[row])));
    }

    /**
     * Removes the versions that no left row can need any more, and returns the indexes of the
     * others, sorted by time within each key.
     */
    private int[] pruneVersions(BatchScope work, FoundRows found) {
        GpuTable rows = found.rows();
        long[] validFrom = timesOf(work, 1, rows);
        long[] kinds = kindsOf(work, 1, rows);
        Grouping keys =
                work.groupAndSort(
                        rows,
                        sides.get(1).identity(),
                        List.of(
                                SortKey.ascending(sides.get(1).shiftPastHeader(times.get(1))),
                                SortKey.ascending(KeyedRows.bigintColumn(KeyedRows.ARRIVAL))));
        int[] order = keys.order();
        BitSet reached = reached(work, rows, validFrom);
        BitSet outdated = new BitSet();
        for (int key = 0; key < keys.count(); key++) {
            int last = keys.starts()[key + 1] - 1;
            for (int position = keys.starts()[key]; position < last; position++) {
                int next = order[position + 1];
                outdated.set(
                        order[position],
                        reached.get(next) || validFrom[next] == validFrom[order[position]]);
            }
            outdated.set(
                    order[last],
                    RowKindBytes.retracts(kinds[order[last]]) && reached.get(order[last]));
        }
        found.remove(outdated::get);
        return Arrays.stream(order).filter(row -> !outdated.get(row)).toArray();
    }

    /** Returns the versions whose times a watermark has reached, before or since the restore. */
    private BitSet reached(BatchScope work, GpuTable rows, long[] validFrom) {
        long restored = waiting.reopenedThrough();
        if (restored <= joinedThrough) {
            return BatchScope.indexesWhere(
                    validFrom.length, row -> validFrom[row] <= joinedThrough);
        }
        long[] arrivalNumbers = work.longs(rows, KeyedRows.ARRIVAL);
        return BatchScope.indexesWhere(
                validFrom.length,
                row ->
                        validFrom[row]
                                <= (arrivalNumbers[row] < firstArrival ? restored : joinedThrough));
    }

    private long[] timesOf(BatchScope work, int side, GpuTable rows) {
        return work.longs(rows, sides.get(side).shiftPastHeader(times.get(side)));
    }

    private long[] kindsOf(BatchScope work, int side, GpuTable rows) {
        return work.longs(
                rows,
                Exprs.cast(
                        Exprs.column(rows.schema(), sides.get(side).schema().getFieldCount() - 1),
                        Exprs.BIGINT));
    }
}
