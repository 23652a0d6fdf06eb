package io.flinkgpu.operators.join;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.WaitingKeys;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Match;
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

    private final Matcher matcher;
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
            Matcher matcher,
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
    protected void start() throws Exception {
        openFunctions(matcher.expressions());
        waiting = queueWithLateRows(specOf("left", 0), sides.get(0).on(times.get(0)));
        waitingKeys = new WaitingKeys(waiting, lifetime);
        versions = expiringState(specOf("right", 1), lifetime);
        joinedThrough = Long.MIN_VALUE;
        firstArrival = arrivals(1)[0];
    }

    @Override
    protected void beforeExpiry() {
        waitingKeys.due(engine(), now()).forEach(hashes -> prolong(versions, hashes));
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
    protected void process(Workspace work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) -> {
                    long[] hashes = work.longs(batch, KeyedRows.HASH);
                    // As in Flink, a row of either side refreshes the key's time to live.
                    prolong(versions, hashes);
                    if (side == 0) {
                        enqueue(work, waiting, batch);
                        return;
                    }
                    versions.appendUntidily(
                            work.with(
                                    stamped(work, batch),
                                    KeyedRows.ARRIVAL,
                                    arrivals(batch.rowCount())));
                    // This removes the old versions of keys for which no left row comes.
                    versions.findWhole(
                            versions.dueForMerging(hashes),
                            (asked, found) -> {
                                try (Workspace step = work.inner()) {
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
                    try (Workspace work = workspace()) {
                        GpuTable rows =
                                work.gather(
                                        due,
                                        work.order(
                                                due,
                                                List.of(
                                                        SortKey.ascending(
                                                                KeyedRows.header(
                                                                        KeyedRows.ARRIVAL)))));
                        versions.findWhole(
                                work.longs(rows, KeyedRows.HASH),
                                (asked, found) -> {
                                    try (Workspace step = work.inner()) {
                                        join(step, step.only(rows, asked), found);
                                    }
                                });
                    }
                });
        joinedThrough = watermark;
    }

    /** Emits the results of left rows that are due, given all stored versions of their keys. */
    private void join(Workspace work, GpuTable rows, Match found) {
        GpuTable versionRows = found.rows();
        long[] versionKinds = kindsOf(work, 1, versionRows);
        long[] kinds = kindsOf(work, 0, rows);
        Candidates candidates =
                matcher.candidates(work, 0, rows, versionRows, pruneVersions(work, found))
                        .asOf(
                                timesOf(work, 1, versionRows),
                                timesOf(work, 0, rows),
                                row -> !Kinds.retracts(versionKinds[row]));
        Pairs pairs = matcher.pairs(work, 0, rows, versionRows, candidates);
        pairs.inOrder(
                matcher.type() == JoinType.LEFT,
                (piece, probeIndexes, buildIndexes) ->
                        emit(
                                piece,
                                pairs.join(piece, probeIndexes, buildIndexes),
                                Kinds.of(probeIndexes, row -> kinds[row])));
    }

    /**
     * Removes the versions that no left row can need any more, and returns the indexes of the
     * others, sorted by time within each key.
     */
    private int[] pruneVersions(Workspace work, Match found) {
        GpuTable rows = found.rows();
        long[] validFrom = timesOf(work, 1, rows);
        long[] kinds = kindsOf(work, 1, rows);
        Grouping keys =
                work.arrange(
                        rows,
                        sides.get(1).identity(),
                        List.of(
                                SortKey.ascending(sides.get(1).on(times.get(1))),
                                SortKey.ascending(KeyedRows.header(KeyedRows.ARRIVAL))));
        int[] order = keys.order();
        BitSet reached = reached(work, rows, validFrom);
        BitSet outdated = new BitSet();
        for (int key = 0; key < keys.count(); key++) {
            int last = keys.starts()[key + 1] - 1;
            for (int position = keys.starts()[key]; position < last; position++) {
                int next = order[position + 1];
                outdated.set(order[position], reached.get(next) || validFrom[next] == validFrom[order[position]]);
            }
            outdated.set(
                    order[last], Kinds.retracts(kinds[order[last]]) && reached.get(order[last]));
        }
        found.remove(outdated::get);
        return Arrays.stream(order).filter(row -> !outdated.get(row)).toArray();
    }

    /** Returns the versions whose times a watermark has reached, before or since the restore. */
    private BitSet reached(Workspace work, GpuTable rows, long[] validFrom) {
        long restored = waiting.forgottenHorizon();
        if (restored <= joinedThrough) {
            return Workspace.rows(validFrom.length, row -> validFrom[row] <= joinedThrough);
        }
        long[] arrivalNumbers = work.longs(rows, KeyedRows.ARRIVAL);
        return Workspace.rows(
                validFrom.length,
                row -> validFrom[row] <= (arrivalNumbers[row] < firstArrival ? restored : joinedThrough));
    }

    private long[] timesOf(Workspace work, int side, GpuTable rows) {
        return work.longs(rows, sides.get(side).on(times.get(side)));
    }

    private long[] kindsOf(Workspace work, int side, GpuTable rows) {
        return work.longs(
                rows,
                Exprs.cast(
                        Exprs.column(rows.schema(), sides.get(side).schema().getFieldCount() - 1),
                        Exprs.BIGINT));
    }
}
