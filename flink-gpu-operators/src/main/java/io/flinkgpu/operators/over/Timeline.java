package io.flinkgpu.operators.over;

import io.flinkgpu.core.engine.Grouping;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * The traces of some keys in order, with a frame for each of the new ones, and those that later
 * frames need.
 */
final class Timeline {
    /**
     * The places of the traces that are not late, as their indexes: key by key, and in the order of
     * time.
     */
    final int[] order;

    /**
     * For each frame: its row, counted among the new ones; where its key begins; and its range. All
     * but the first are places.
     */
    final int[] rows;

    final int[] keyStarts;
    final int[] from;
    final int[] to;

    /**
     * The places of the traces to keep; for each, the place from which it carries the accumulators;
     * and its key's last time.
     */
    final int[] kept;

    final int[] carriedFrom;
    final long[] lastTimes;

    /**
     * The first so many traces are from state, and the others are new. An unbounded key keeps a
     * tail of so many.
     */
    Timeline(Over over, Grouping byKey, long[] times, int oldRows, int tail) {
        Grouping keys = over.preceding() == null ? byKey : withoutLate(byKey, times, oldRows);
        order = keys.order();
        int frames = (int) Arrays.stream(order).filter(row -> row >= oldRows).count();
        rows = new int[frames];
        keyStarts = new int[frames];
        from = new int[frames];
        to = new int[frames];
        IntStream.Builder keeping = IntStream.builder();
        IntStream.Builder carried = IntStream.builder();
        LongStream.Builder lasts = LongStream.builder();
        int frame = 0;
        for (int key = 0; key < keys.count(); key++) {
            int start = keys.starts()[key];
            int end = keys.starts()[key + 1];
            int first = start;
            int peersEnd = start;
            for (int place = start; place < end; place++) {
                while (isBeyond(over, first, place, times)) {
                    first++;
                }
                while (peersEnd < end
                        && (peersEnd <= place
                                || (!over.byRows()
                                        && times[order[peersEnd]] == times[order[place]]))) {
                    peersEnd++;
                }
                if (order[place] >= oldRows) {
                    rows[frame] = order[place] - oldRows;
                    keyStarts[frame] = start;
                    from[frame] = first;
                    to[frame++] = peersEnd;
                }
            }
            int firstKept = over.preceding() == null ? Math.max(start, end - tail) : first;
            for (int place = firstKept; place < end; place++) {
                keeping.add(place);
                carried.add(place == firstKept ? first : place);
                lasts.add(times[order[end - 1]]);
            }
        }
        kept = keeping.build().toArray();
        carriedFrom = carried.build().toArray();
        lastTimes = lasts.build().toArray();
    }

    private boolean isBeyond(Over over, int earlier, int place, long[] times) {
        Long preceding = over.preceding();
        return preceding != null
                && (over.byRows() ? place - earlier : times[order[place]] - times[order[earlier]])
                        > preceding;
    }

    /**
     * For Flink, a row of a bounded frame is late unless it is after the last that its key has
     * given, and after the start of 1970.
     */
    private static Grouping withoutLate(Grouping keys, long[] times, int oldRows) {
        IntStream.Builder order = IntStream.builder();
        int[] starts = new int[keys.count() + 1];
        for (int key = 0; key < keys.count(); key++) {
            int[] own =
                    Arrays.copyOfRange(keys.order(), keys.starts()[key], keys.starts()[key + 1]);
            long last = 0;
            for (int row : own) {
                last = row < oldRows ? times[row] : last;
            }
            starts[key + 1] = starts[key];
            for (int row : own) {
                if (row < oldRows || times[row] > last) {
                    order.add(row);
                    starts[key + 1]++;
                }
            }
        }
        return new Grouping(order.build().toArray(), starts);
    }
}
