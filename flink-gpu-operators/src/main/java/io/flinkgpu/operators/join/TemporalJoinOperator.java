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
 * Lets left rows wait for the watermark, and joins each to the version of its key that was valid at
 * its time. The rows of both sides are marked by their arrival, and have their kind as one more
 * column. A retraction is a version that matches nothing.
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

    /** No left row that is on time is at or before this any more. */
    private transient long joinedThrough;

    /** Rows with a lower mark came before the restore, and have seen that run's watermark. */
    private transient long firstArrival;

    /**
     * The sides have the row kind, which those of the matcher lack. The times are over their
     * columns.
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
                    // As in Flink, a key lives on with each row of either side.
                    prolong(versions, hashes);
                    if (side == 0) {
                        enqueue(work, waiting, batch);
                        return;
                    }
                    versions.appendUntidily(
                            work.with(
                                    stamped(work, batch),
                                    KeyedRows.MARK,
                                    arrivals(batch.rowCount())));
                    // Keys that no left row asks for lose their old versions here.
                    versions.findWhole(
                            versions.dueForMerging(hashes),
                            (asked, found) -> {
                                try (Workspace step = work.inner()) {
                                    current(step, found);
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
                                                                        KeyedRows.MARK)))));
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

    private void join(Workspace work, GpuTable rows, Match found) {
        GpuTable others = found.rows();
        long[] otherKinds = kindsOf(work, 1, others);
        long[] kinds = kindsOf(work, 0, rows);
        Candidates candidates =
                matcher.candidates(work, 0, rows, others, current(work, found))
                        .asOf(
                                timesOf(work, 1, others),
                                timesOf(work, 0, rows),
                                row -> !Kinds.retracts(otherKinds[row]));
        Pairs pairs = matcher.pairs(work, 0, rows, others, candidates);
        pairs.inOrder(
                matcher.type() == JoinType.LEFT,
                (piece, own, theirs) ->
                        emit(
                                piece,
                                pairs.join(piece, own, theirs),
                                Kinds.of(own, row -> kinds[row])));
    }

    /**
     * Removes the versions that no row can ask for any more, and returns the others with each key's
     * in the order of their times.
     */
    private int[] current(Workspace work, Match found) {
        GpuTable rows = found.rows();
        long[] from = timesOf(work, 1, rows);
        long[] kinds = kindsOf(work, 1, rows);
        Grouping keys =
                work.arrange(
                        rows,
                        sides.get(1).identity(),
                        List.of(
                                SortKey.ascending(sides.get(1).on(times.get(1))),
                                SortKey.ascending(KeyedRows.header(KeyedRows.MARK))));
        int[] order = keys.order();
        BitSet reached = reached(work, rows, from);
        BitSet outdated = new BitSet();
        for (int key = 0; key < keys.count(); key++) {
            int last = keys.starts()[key + 1] - 1;
            for (int place = keys.starts()[key]; place < last; place++) {
                int next = order[place + 1];
                outdated.set(order[place], reached.get(next) || from[next] == from[order[place]]);
            }
            outdated.set(
                    order[last], Kinds.retracts(kinds[order[last]]) && reached.get(order[last]));
        }
        found.remove(outdated::get);
        return Arrays.stream(order).filter(row -> !outdated.get(row)).toArray();
    }

    /** The versions whose times a watermark has reached, in this run or before the restore. */
    private BitSet reached(Workspace work, GpuTable rows, long[] from) {
        long restored = waiting.forgottenHorizon();
        if (restored <= joinedThrough) {
            return Workspace.rows(from.length, row -> from[row] <= joinedThrough);
        }
        long[] marks = work.longs(rows, KeyedRows.MARK);
        return Workspace.rows(
                from.length,
                row -> from[row] <= (marks[row] < firstArrival ? restored : joinedThrough));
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
