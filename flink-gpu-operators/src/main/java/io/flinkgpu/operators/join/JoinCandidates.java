package io.flinkgpu.operators.join;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.runtime.RowGroups;
import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * For each probe row, the build rows that it may match, before the join condition is tested. The
 * candidates of probe row {@code r} are {@code order[from[r]]} up to but excluding {@code
 * order[to[r]]}. It holds only row indexes, on the heap.
 *
 * @param order the indexes of the build rows, grouped by key
 * @param from for each probe row, the position in {@code order} of its first candidate
 * @param to for each probe row, the position in {@code order} after its last candidate
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record JoinCandidates(int[] order, int[] from, int[] to) {
    /**
     * Gives each probe row the build rows with an equal key as its candidates.
     *
     * @param keys the key number of each build row, and then of each probe row
     * @param buildRowCount how many of the rows in {@code keys} are build rows
     * @param buildOrder the build rows to consider, in the order that each key's candidates are to
     *     have
     */
    static JoinCandidates byKey(RowGroups keys, int buildRowCount, int[] buildOrder) {
        int[] ids = keys.ids();
        Grouping buildRows =
                Grouping.of(Indexes.pick(ids, buildOrder), keys.count()).mapToRows(buildOrder);
        int[] from = new int[ids.length - buildRowCount];
        int[] to = new int[from.length];
        for (int row = 0; row < from.length; row++) {
            from[row] = buildRows.starts()[ids[buildRowCount + row]];
            to[row] = buildRows.starts()[ids[buildRowCount + row] + 1];
        }
        return new JoinCandidates(buildRows.order(), from, to);
    }

    /**
     * Narrows each probe row's candidates to those whose time lies from {@code earliest} to {@code
     * latest} of that probe row, inclusive. Each key's build rows must be sorted by time.
     */
    JoinCandidates between(
            long[] buildTimes, IntToLongFunction earliest, IntToLongFunction latest) {
        int[] first = new int[from.length];
        int[] end = new int[from.length];
        Arrays.setAll(first, row -> firstAfter(row, buildTimes, earliest.applyAsLong(row) - 1));
        Arrays.setAll(
                end,
                row -> Math.max(first[row], firstAfter(row, buildTimes, latest.applyAsLong(row))));
        return new JoinCandidates(order, first, end);
    }

    /**
     * Narrows each probe row's candidates to the last one whose time is not after the probe row's,
     * or to none if that one is not {@code usable}. Each key's build rows must be sorted by time.
     */
    JoinCandidates asOf(long[] buildTimes, long[] probeTimes, IntPredicate usable) {
        int[] end = new int[from.length];
        int[] first = new int[from.length];
        Arrays.setAll(end, row -> firstAfter(row, buildTimes, probeTimes[row]));
        Arrays.setAll(
                first,
                row ->
                        end[row] > from[row] && usable.test(order[end[row] - 1])
                                ? end[row] - 1
                                : end[row]);
        return new JoinCandidates(order, first, end);
    }

    /** Returns the position in {@code order} of a probe row's first candidate after a time. */
    private int firstAfter(int row, long[] buildTimes, long time) {
        int low = from[row];
        for (int high = to[row]; low < high; ) {
            int middle = (low + high) >>> 1;
            if (buildTimes[order[middle]] <= time) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    /** Returns the total number of candidate pairs. */
    long pairCount() {
        long pairs = 0;
        for (int row = 0; row < from.length; row++) {
            pairs += to[row] - from[row];
        }
        return pairs;
    }

    /**
     * Returns, for each build row, how many of the {@code wanted} probe rows have it as a
     * candidate. It takes linear time, since it does not list the pairs.
     */
    long[] countPerBuildRow(int buildRowCount, IntPredicate wanted) {
        long[] countChanges = new long[order.length + 1];
        IntStream.range(0, from.length)
                .filter(wanted)
                .forEach(
                        row -> {
                            countChanges[from[row]]++;
                            countChanges[to[row]]--;
                        });
        long[] counts = new long[buildRowCount];
        long count = 0;
        for (int position = 0; position < order.length; position++) {
            count += countChanges[position];
            counts[order[position]] = count;
        }
        return counts;
    }
}
