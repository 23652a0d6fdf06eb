package io.flinkgpu.operators.rank;

import static java.util.Objects.requireNonNullElseGet;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.Changes;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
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
 * What a batch does to the ranks of its keys. The table has the rows from the state {@code top},
 * then any from {@code rest}, and then those of the batch.
 */
final class Standings {
    final GpuTable table;

    /** The results, and the rank of each. */
    final Changes changes = new Changes();

    final LongStream.Builder ranks = LongStream.builder();

    /** The rows that belong into each state. */
    final BitSet top = new BitSet();

    final BitSet rest = new BitSet();

    /**
     * One row of each key whose standings are wrong, because they need its rows from {@code rest}.
     */
    final BitSet starved = new BitSet();

    private final TopN spec;
    private final TopN.Updates updates;
    private final int topRows;
    private final long[] marks;
    private final Grouping keys;

    /** The rows that were not taken back, and the retractions that have found none. */
    private final BitSet left;

    /**
     * Says which old and new results are the same thing, and so an update, where their ranks do
     * not.
     */
    private final IntUnaryOperator identity;

    /**
     * The rows that are equal in all columns, where an update between two such is to be left out.
     */
    private final @Nullable Groups equal;

    /** By rank or by identity, the row that the current key had and has there; or -1. */
    private final int[] oldAt;

    private final int[] newAt;

    /** The current key's rows, from the best on. */
    private final int[] oldRows;

    private final int[] newRows;

    Standings(
            Workspace work,
            Ranking ranking,
            TopN.Updates updates,
            GpuTable arrived,
            int topRows,
            long[] arrivals) {
        this.marks = keepingPlaces(work, ranking, updates, arrived, arrivals);
        this.table =
                Arrays.equals(marks, arrivals)
                        ? arrived
                        : work.with(arrived, KeyedRows.MARK, marks);
        this.spec = ranking.top();
        this.updates = updates;
        this.topRows = topRows;
        this.keys = ranking.arrange(work, table);
        KeyedRows rows = ranking.rows();
        int count = marks.length;
        Supplier<Groups> content =
                () -> work.groups(table, rows.identity(Exprs.columns(rows.columns())));
        // As in Flink, a last row that comes again is no news, unless it keeps the key alive in
        // later operators.
        equal =
                spec.latestFirst() && spec.order().isEmpty() && updates.lifetime().isZero()
                        ? content.get()
                        : null;
        if (updates.input() == TopN.Input.UPSERTS) {
            Groups same = work.groups(table, rows.identity(updates.upsertKey()));
            int[] last = same.lastRows(0, count);
            identity = row -> same.ids()[row];
            left = Workspace.rows(count, row -> last[same.ids()[row]] == row);
        } else if (anyRetracts(marks)) {
            identity = row -> row;
            // A retraction takes the best placed of equal rows, since a worse one may lie unread in
            // `rest`. Where the latest is best, each insert therefore looks for a later retraction.
            left =
                    Kinds.cancel(
                            requireNonNullElseGet(equal, content),
                            keys.order(),
                            row -> (marks[row] < 0) != spec.latestFirst());
        } else {
            identity = row -> row;
            left = new BitSet(count);
            left.set(0, count);
        }
        oldRows = new int[count];
        newRows = new int[count];
        oldAt = new int[count];
        newAt = new int[count];
        Arrays.fill(oldAt, -1);
        Arrays.fill(newAt, -1);
    }

    /**
     * The rows' marks, in which an upsert that leaves the values of the order as they were has the
     * mark of the row that it replaces. As in Flink, it so keeps its place among rows that tie.
     */
    private static long[] keepingPlaces(
            Workspace work, Ranking ranking, TopN.Updates updates, GpuTable table, long[] marks) {
        List<SortKey> order = ranking.top().order();
        if (updates.input() != TopN.Input.UPSERTS
                || order.isEmpty()
                || ranking.top().latestFirst()) {
            return marks;
        }
        List<Expr> values = new ArrayList<>(ranking.rows().identity(updates.upsertKey()));
        order.forEach(key -> values.add(Comparables.forSorting(ranking.rows().on(key.value()))));
        Groups unmoved = work.groups(table, values);
        long[] firstMarks = new long[unmoved.count()];
        long[] kept = marks.clone();
        for (int row = 0; row < marks.length; row++) {
            int group = unmoved.ids()[row];
            if (marks[row] > 0 && firstMarks[group] > 0) {
                kept[row] = firstMarks[group];
            }
            firstMarks[group] = kept[row];
        }
        return kept;
    }

    private static boolean anyRetracts(long[] marks) {
        long all = 0;
        for (long mark : marks) {
            all |= mark;
        }
        return all < 0;
    }

    boolean retracts(int row) {
        return marks[row] < 0;
    }

    /**
     * {@code isPartial} says of a row whether its key has more in {@code rest} that the table
     * lacks. Those are worse than all in {@code top}.
     */
    Standings compute(IntPredicate isPartial) {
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
        int olds = 0;
        int news = 0;
        for (int place = from; place < to; place++) {
            int row = order[place];
            if (row < topRows) {
                oldRows[olds++] = row;
            }
            if (left.get(row) && marks[row] > 0 && place < known && news < capacity) {
                newRows[news++] = row;
                top.set(row);
            } else if (left.get(row) && keepsAll && (marks[row] > 0 || partial)) {
                rest.set(row);
            }
        }
        if (partial && news < spec.last()) {
            starved.set(order[from]);
        }
        if (updates.everyVersion()) {
            replay(from, to, olds == 0 ? -1 : oldRows[0]);
        } else {
            compare((int) Math.min(olds, spec.last()), (int) Math.min(news, spec.last()));
        }
    }

    /** Emits, in the order of arrival, each row that no earlier one beats. */
    private void replay(int from, int to, int oldBest) {
        int count = 0;
        long earliest = Long.MAX_VALUE;
        for (int place = from; place < to && keys.order()[place] != oldBest; place++) {
            int row = keys.order()[place];
            if (Math.abs(marks[row]) < earliest) {
                earliest = Math.abs(marks[row]);
                newRows[count++] = row;
            }
        }
        for (int best = oldBest; count > 0; best = retracts(newRows[count]) ? -1 : newRows[count]) {
            int row = newRows[--count];
            if (best >= 0 && (retracts(row) || updates.updateBefore())) {
                add(best, 0, retracts(row) ? Kinds.DELETE : Kinds.UPDATE_BEFORE);
            }
            if (!retracts(row)) {
                add(row, 0, best < 0 ? Kinds.INSERT : Kinds.UPDATE_AFTER);
            }
        }
    }

    /** Whether the results stay the same when one row takes another's place. */
    private boolean isSame(int one, int other) {
        return one == other
                || (equal != null && one >= 0 && equal.ids()[one] == equal.ids()[other]);
    }

    /**
     * All that goes comes first, since a later operator may know a row by its rank or by any key of
     * its own.
     */
    private void compare(int olds, int news) {
        int skipped = (int) Math.min(spec.first() - 1, Integer.MAX_VALUE);
        for (int at = skipped; at < olds; at++) {
            oldAt[slot(oldRows, at)] = oldRows[at];
        }
        for (int at = skipped; at < news; at++) {
            newAt[slot(newRows, at)] = newRows[at];
        }
        for (int at = skipped; at < olds; at++) {
            int successor = newAt[slot(oldRows, at)];
            if (successor < 0 || (!isSame(successor, oldRows[at]) && updates.updateBefore())) {
                add(oldRows[at], at, successor < 0 ? Kinds.DELETE : Kinds.UPDATE_BEFORE);
            }
        }
        for (int at = skipped; at < news; at++) {
            int predecessor = oldAt[slot(newRows, at)];
            if (!isSame(predecessor, newRows[at])) {
                add(newRows[at], at, predecessor < 0 ? Kinds.INSERT : Kinds.UPDATE_AFTER);
            }
            newAt[slot(newRows, at)] = -1;
        }
        for (int at = skipped; at < olds; at++) {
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
