package io.flinkgpu.operators.rank;

import static java.util.Objects.requireNonNullElseGet;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.ChangelogBuilder;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowGroups;
import io.flinkgpu.operators.runtime.RowKindBytes;
import io.flinkgpu.operators.runtime.SortKey;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Computes how one batch changes the ranks of its keys: the changelog to emit, and which rows
 * belong in each state of the {@link RankOperator}.
 *
 * <p>It works on one table, which has the rows from the state {@code top}, then any from {@code
 * rest}, and then those of the batch. The operator creates it, calls {@link #compute}, and reads
 * its fields, all within the {@link BatchScope} that owns the table.
 */
final class RankChanges {
    final GpuTable table;

    /** The changelog to emit. {@link #ranks} has the rank of each of its rows. */
    final ChangelogBuilder changes = new ChangelogBuilder();

    final LongStream.Builder ranks = LongStream.builder();

    /** The rows that belong in the state {@code top}. */
    final BitSet top = new BitSet();

    /** The rows that belong in the state {@code rest}. */
    final BitSet rest = new BitSet();

    /**
     * One row of each key that has too few rows in the table, and must be computed again with its
     * rows from {@code rest}.
     */
    final BitSet needsRest = new BitSet();

    private final TopN spec;
    private final TopN.ChangelogSettings updates;
    private final int topRows;

    /** Each row's arrival number, negated for a retraction. */
    private final long[] signedArrivals;

    private final Grouping keys;

    /**
     * The rows that were neither retracted nor replaced, and the retractions that have found no
     * row.
     */
    private final BitSet remaining;

    /**
     * Maps a row to a number that it shares with the rows that it updates. It pairs old and new
     * results where they are not paired by rank.
     */
    private final IntUnaryOperator identity;

    /**
     * Says which rows are equal in all columns. Null unless updates between equal rows are
     * suppressed.
     */
    private final @Nullable RowGroups equal;

    /**
     * The current key's old row for each rank or identity, or -1. {@link #newAt} has its new row.
     */
    private final int[] oldAt;

    private final int[] newAt;

    /** The current key's old top rows, from the best on. {@link #newRows} has its new ones. */
    private final int[] oldRows;

    private final int[] newRows;

    RankChanges(
            BatchScope work,
            Ranking ranking,
            TopN.ChangelogSettings updates,
            GpuTable arrived,
            int topRows,
            long[] arrivals) {
        this.signedArrivals = arrivalsKeepingTies(work, ranking, updates, arrived, arrivals);
        this.table =
                Arrays.equals(signedArrivals, arrivals)
                        ? arrived
                        : work.replaceColumn(arrived, KeyedRows.ARRIVAL, signedArrivals);
        this.spec = ranking.top();
        this.updates = updates;
        this.topRows = topRows;
        this.keys = ranking.arrange(work, table);
        KeyedRows rows = ranking.rows();
        int count = signedArrivals.length;
        Supplier<RowGroups> content =
                () -> work.groups(table, rows.identity(Exprs.columns(rows.columns())));
        // As in Flink, a deduplication that keeps the last row does not emit an unchanged row,
        // unless that must refresh a time to live in downstream operators.
        equal =
                spec.latestFirst() && spec.order().isEmpty() && updates.lifetime().isZero()
                        ? content.get()
                        : null;
        if (updates.input() == TopN.Input.UPSERTS) {
            RowGroups same = work.groups(table, rows.identity(updates.upsertKey()));
            int[] last = same.lastRows(0, count);
            identity = row -> same.ids()[row];
            remaining = BatchScope.indexesWhere(count, row -> last[same.ids()[row]] == row);
        } else if (anyRetracts(signedArrivals)) {
            identity = row -> row;
            // A retraction cancels the best placed of equal rows, since a worse one may lie unread
            // in `rest`. Where the latest row is best, each insert therefore looks for a later
            // retraction.
            remaining =
                    RowKindBytes.cancelRetractions(
                            requireNonNullElseGet(equal, content),
                            keys.order(),
                            row -> (signedArrivals[row] < 0) != spec.latestFirst());
        } else {
            identity = row -> row;
            remaining = new BitSet(count);
            remaining.set(0, count);
        }
        oldRows = new int[count];
        newRows = new int[count];
        oldAt = new int[count];
        newAt = new int[count];
        Arrays.fill(oldAt, -1);
        Arrays.fill(newAt, -1);
    }

    /**
     * Returns the rows' arrival numbers, where an upsert that does not change the sort values takes
     * the number of the row that it replaces. As in Flink, it so keeps its place among rows that
     * tie.
     */
    private static long[] arrivalsKeepingTies(
            BatchScope work,
            Ranking ranking,
            TopN.ChangelogSettings updates,
            GpuTable table,
            long[] signedArrivals) {
        List<SortKey> order = ranking.top().order();
        if (updates.input() != TopN.Input.UPSERTS
                || order.isEmpty()
                || ranking.top().latestFirst()) {
            return signedArrivals;
        }
        List<Expr> values = new ArrayList<>(ranking.rows().identity(updates.upsertKey()));
        order.forEach(
                key ->
                        values.add(
                                Comparables.forSorting(
                                        ranking.rows().shiftPastHeader(key.value()))));
        RowGroups unmoved = work.groups(table, values);
        long[] firstArrivals = new long[unmoved.count()];
        long[] kept = signedArrivals.clone();
        for (int row = 0; row < signedArrivals.length; row++) {
            int group = unmoved.ids()[row];
            if (signedArrivals[row] > 0 && firstArrivals[group] > 0) {
                kept[row] = firstArrivals[group];
            }
            firstArrivals[group] = kept[row];
        }
        return kept;
    }

    private static boolean anyRetracts(long[] signedArrivals) {
        long all = 0;
        for (long arrival : signedArrivals) {
            all |= arrival;
        }
        return all < 0;
    }

    boolean retracts(int row) {
        return signedArrivals[row] < 0;
    }

    /**
     * Computes the changes of all keys, and returns this object.
     *
     * @param isPartial tests whether a row's key has more rows in {@code rest} that the table
     *     lacks. Those are worse than all its rows in {@code top}.
     */
    RankChanges compute(IntPredicate isPartial) {
        for (int key = 0; key < keys.count(); key++) {
            compute(
                    keys.starts()[key],
                    keys.starts()[key + 1],
                    isPartial.test(keys.order()[keys.starts()[key]]));
        }
        return this;
    }

    private void compute(int from, int to, boolean partial) {
        int[] order = keys.order();
        int known = to;
        while (partial && known > from && order[known - 1] >= topRows) {
            known--;
        }
        boolean keepsAll = updates.input() == TopN.Input.RETRACTIONS;
        // Spare rows let most retractions pass without a read of the rest.
        long capacity = keepsAll ? 2 * Math.min(spec.last(), Integer.MAX_VALUE) + 8 : spec.last();
        int oldCount = 0;
        int newCount = 0;
        for (int place = from; place < to; place++) {
            int row = order[place];
            if (row < topRows) {
                oldRows[oldCount++] = row;
            }
            if (remaining.get(row)
                    && signedArrivals[row] > 0
                    && place < known
                    && newCount < capacity) {
                newRows[newCount++] = row;
                top.set(row);
            } else if (remaining.get(row) && keepsAll && (signedArrivals[row] > 0 || partial)) {
                rest.set(row);
            }
        }
        if (partial && newCount < spec.last()) {
            needsRest.set(order[from]);
        }
        if (updates.everyVersion()) {
            emitEveryVersion(from, to, oldCount == 0 ? -1 : oldRows[0]);
        } else {
            emitDifferences(
                    (int) Math.min(oldCount, spec.last()), (int) Math.min(newCount, spec.last()));
        }
    }

    /** Emits, in the order of arrival, each row that no earlier one beats. */
    private void emitEveryVersion(int from, int to, int oldBest) {
        int count = 0;
        long earliest = Long.MAX_VALUE;
        for (int place = from; place < to && keys.order()[place] != oldBest; place++) {
            int row = keys.order()[place];
            if (Math.abs(signedArrivals[row]) < earliest) {
                earliest = Math.abs(signedArrivals[row]);
                newRows[count++] = row;
            }
        }
        for (int best = oldBest; count > 0; best = retracts(newRows[count]) ? -1 : newRows[count]) {
            int row = newRows[--count];
            if (best >= 0 && (retracts(row) || updates.updateBefore())) {
                add(best, 0, retracts(row) ? RowKindBytes.DELETE : RowKindBytes.UPDATE_BEFORE);
            }
            if (!retracts(row)) {
                add(row, 0, best < 0 ? RowKindBytes.INSERT : RowKindBytes.UPDATE_AFTER);
            }
        }
    }

    /** Returns whether the results stay unchanged when one row takes another's place. */
    private boolean isSame(int one, int other) {
        return one == other
                || (equal != null && one >= 0 && equal.ids()[one] == equal.ids()[other]);
    }

    /**
     * Emits the differences between the current key's old and new top rows. All retractions come
     * first, since a downstream operator may identify a row by its rank or by any key of its own.
     */
    private void emitDifferences(int oldCount, int newCount) {
        int skipped = (int) Math.min(spec.first() - 1, Integer.MAX_VALUE);
        for (int at = skipped; at < oldCount; at++) {
            oldAt[slot(oldRows, at)] = oldRows[at];
        }
        for (int at = skipped; at < newCount; at++) {
            newAt[slot(newRows, at)] = newRows[at];
        }
        for (int at = skipped; at < oldCount; at++) {
            int successor = newAt[slot(oldRows, at)];
            if (successor < 0 || (!isSame(successor, oldRows[at]) && updates.updateBefore())) {
                add(
                        oldRows[at],
                        at,
                        successor < 0 ? RowKindBytes.DELETE : RowKindBytes.UPDATE_BEFORE);
            }
        }
        for (int at = skipped; at < newCount; at++) {
            int predecessor = oldAt[slot(newRows, at)];
            if (!isSame(predecessor, newRows[at])) {
                add(
                        newRows[at],
                        at,
                        predecessor < 0 ? RowKindBytes.INSERT : RowKindBytes.UPDATE_AFTER);
            }
            newAt[slot(newRows, at)] = -1;
        }
        for (int at = skipped; at < oldCount; at++) {
            oldAt[slot(oldRows, at)] = -1;
        }
    }

    private int slot(int[] rows, int at) {
        return updates.byRank() ? at : identity.applyAsInt(rows[at]);
    }

    private void add(int row, int at, byte kind) {
        changes.add(row, kind);
        ranks.add(at + 1L);
    }
}
