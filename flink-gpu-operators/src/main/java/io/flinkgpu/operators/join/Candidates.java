package io.flinkgpu.operators.join;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.runtime.Groups;
import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * For each probing row, the rows of the other table that it may match: those from {@code from} up
 * to {@code to} in {@code order}.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record Candidates(int[] order, int[] from, int[] to) {
    /**
     * Those of the listed rows that have the same key. {@code keys} numbers the other table's so
     * many rows, and then the probing ones.
     */
    static Candidates byKey(Groups keys, int count, int[] othersInOrder) {
        int[] ids = keys.ids();
        Grouping others =
                Grouping.of(Indexes.pick(ids, othersInOrder), keys.count()).among(othersInOrder);
        int[] from = new int[ids.length - count];
        int[] to = new int[from.length];
        for (int row = 0; row < from.length; row++) {
            from[row] = others.starts()[ids[count + row]];
            to[row] = others.starts()[ids[count + row] + 1];
        }
        return new Candidates(others.order(), from, to);
    }

    /**
     * Those whose times lie within a range around the probing row's. Each key's rows are in the
     * order of their times.
     */
    Candidates between(long[] otherTimes, IntToLongFunction earliest, IntToLongFunction latest) {
        int[] first = new int[from.length];
        int[] end = new int[from.length];
        Arrays.setAll(first, row -> firstAfter(row, otherTimes, earliest.applyAsLong(row) - 1));
        Arrays.setAll(
                end,
                row -> Math.max(first[row], firstAfter(row, otherTimes, latest.applyAsLong(row))));
        return new Candidates(order, first, end);
    }

    /** Just the last one whose time is not after the probing row's, if that passes a test. */
    Candidates asOf(long[] otherTimes, long[] times, IntPredicate usable) {
        int[] end = new int[from.length];
        int[] first = new int[from.length];
        Arrays.setAll(end, row -> firstAfter(row, otherTimes, times[row]));
        Arrays.setAll(
                first,
                row ->
                        end[row] > from[row] && usable.test(order[end[row] - 1])
                                ? end[row] - 1
                                : end[row]);
        return new Candidates(order, first, end);
    }

    private int firstAfter(int row, long[] otherTimes, long time) {
        int low = from[row];
        for (int high = to[row]; low < high; ) {
            int middle = (low + high) >>> 1;
            if (otherTimes[order[middle]] <= time) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    long pairs() {
        long pairs = 0;
        for (int row = 0; row < from.length; row++) {
            pairs += to[row] - from[row];
        }
        return pairs;
    }

    /**
     * For each row of the other table, the number of the wanted probing rows whose candidate it is.
     */
    long[] timesChosen(int otherRows, IntPredicate wanted) {
        long[] steps = new long[order.length + 1];
        IntStream.range(0, from.length)
                .filter(wanted)
                .forEach(
                        row -> {
                            steps[from[row]]++;
                            steps[to[row]]--;
                        });
        long[] counts = new long[otherRows];
        long count = 0;
        for (int place = 0; place < order.length; place++) {
            count += steps[place];
            counts[order[place]] = count;
        }
        return counts;
    }
}
