package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.engine.Direction;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowGroups;
import io.flinkgpu.operators.runtime.SortKey;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * Computes the MIN or MAX of some groups through inserts and retractions, one row at a time, by the
 * rules of Flink's {@code MinWithRetractAggFunction} and {@code MaxWithRetractAggFunction}. The
 * <em>best</em> value is the least for MIN, and the greatest for MAX.
 *
 * <p>Flink's functions count each value. As long as each retraction matches an insert, the result
 * is the best value with a positive count. A retraction without a match leaves a negative count,
 * and then the order of the rows matters: an insert that only cancels such a count still becomes
 * the result, and when the result is retracted, the next one is the best value with any count but
 * zero.
 *
 * <p>The values stay in the engine's table. This class sees only their ranks, which rise from a
 * group's worst value to its best, and identifies a value by the index of a row that has it. An
 * instance serves one table, on the task's thread.
 */
@Internal
public final class RetractableMinMax {
    private final int[] groupOfRow;
    private final int[] rankOfRow;
    private final int[] rowOfRank;
    private final long[] countOfRank;
    private final BitSet nonZero = new BitSet();

    /** For each group: how many of its values have a positive count. */
    private final int[] positives;

    /** For each group: the rank of its result. */
    private final int[] best;

    /** For each group: a rank below its values, where a search in {@link #nonZero} ends. */
    private final int[] floor;

    /** For each group: a rank above which all its counts are zero. */
    private final int[] highest;

    private RetractableMinMax(RowGroups groups, Grouping byValue, int[] valueOfRow) {
        groupOfRow = groups.ids();
        rankOfRow = new int[groupOfRow.length];
        rowOfRank = new int[groupOfRow.length + groups.count()];
        countOfRank = new long[rowOfRank.length];
        positives = new int[groups.count()];
        best = new int[groups.count()];
        floor = new int[groups.count()];
        highest = new int[groups.count()];
        Arrays.fill(best, -1);
        int rank = -1;
        for (int row : byValue.order()) {
            boolean newGroup = rank < 0 || groupOfRow[rowOfRank[rank]] != groupOfRow[row];
            if (newGroup) {
                floor[groupOfRow[row]] = ++rank;
                highest[groupOfRow[row]] = rank;
                nonZero.set(rank);
            }
            if (newGroup || valueOfRow[rowOfRank[rank]] != valueOfRow[row]) {
                rowOfRank[++rank] = row;
            }
            rankOfRow[row] = rank;
        }
        // A BitSet looks for its new end whenever its last bit is cleared.
        nonZero.set(rank + 1);
    }

    /**
     * Ranks the values of a table's rows. All counts begin at zero.
     *
     * @param value an expression over the rows, encoded by {@link Comparables#encode}, and never
     *     NULL
     * @param reduction MIN or MAX
     */
    public static RetractableMinMax over(
            BatchScope work, GpuTable rows, RowGroups groups, Expr value, Reduction reduction) {
        Direction toBest = reduction == Reduction.MAX ? Direction.ASCENDING : Direction.DESCENDING;
        return new RetractableMinMax(
                groups,
                groups.arrange(work.sortOrder(rows, List.of(new SortKey(value, toBest)))),
                work.groups(rows, List.of(value)).ids());
    }

    /** Adds to the count of a row's value, and leaves the result alone. */
    public void restoreCount(int row, long count) {
        int group = groupOfRow[row];
        int rank = rankOfRow[row];
        positives[group] -= countOfRank[rank] > 0 ? 1 : 0;
        countOfRank[rank] += count;
        positives[group] += countOfRank[rank] > 0 ? 1 : 0;
        nonZero.set(rank, countOfRank[rank] != 0);
        highest[group] = Math.max(highest[group], rank);
    }

    /** Makes a row's value the result of its group. */
    public void restoreResult(int row) {
        best[groupOfRow[row]] = rankOfRow[row];
    }

    /** Inserts or retracts a row's value. */
    public void apply(int row, boolean retraction) {
        int group = groupOfRow[row];
        int rank = rankOfRow[row];
        if (!retraction && (positives[group] == 0 || rank > best[group])) {
            best[group] = rank;
        }
        restoreCount(row, retraction ? -1 : 1);
        if (retraction && countOfRank[rank] == 0 && rank == best[group]) {
            best[group] = highestNonZero(group);
        }
    }

    /** Makes each group's result its best value with a positive count. */
    public void restoreResultsFromCounts() {
        for (int rank = 0; rank < countOfRank.length; rank++) {
            if (countOfRank[rank] > 0) {
                restoreResult(rowOfRank[rank]);
            }
        }
    }

    /**
     * Merges a group of another instance over the same table into a group of this instance, which
     * must include all of the other group's rows.
     */
    public void merge(int group, RetractableMinMax other, int otherGroup) {
        int otherResult = other.result(otherGroup);
        int offered = otherResult < 0 ? -1 : rankOfRow[otherResult];
        best[group] = positives[group] == 0 ? offered : Math.max(best[group], offered);
        boolean lost = false;
        for (int theirs = other.floor[otherGroup] + 1;
                theirs <= other.highest[otherGroup];
                theirs++) {
            int row = other.rowOfRank[theirs];
            int rank = rankOfRow[row];
            boolean had = countOfRank[rank] > 0;
            restoreCount(row, other.countOfRank[theirs]);
            lost |= had && countOfRank[rank] <= 0 && rank == best[group];
        }
        if (lost) {
            best[group] = highestNonZero(group);
        }
    }

    /** Returns whether a group has a result whose count is not positive. */
    public boolean isResultUnmatched(int group) {
        return result(group) >= 0 && countOfRank[best[group]] <= 0;
    }

    /** Returns the index of a row with a group's result, or -1 if the result is NULL. */
    public int result(int group) {
        return positives[group] == 0 || best[group] < 0 ? -1 : rowOfRank[best[group]];
    }

    /**
     * Returns the index of a row with the best value that has had an unmatched retraction and is at
     * least as good as the group's result, or -1. If there is none, only a retraction of the result
     * itself can make the result worse.
     */
    public int unmatched(int group) {
        int rank = Math.max(highestNonZero(group), positives[group] == 0 ? -1 : best[group]);
        return rank < 0 || countOfRank[rank] > 0 ? -1 : rowOfRank[rank];
    }

    private int highestNonZero(int group) {
        highest[group] = nonZero.previousSetBit(highest[group]);
        return highest[group] == floor[group] ? -1 : highest[group];
    }
}
