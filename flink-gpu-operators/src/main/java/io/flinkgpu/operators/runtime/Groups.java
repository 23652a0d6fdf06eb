package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.table.Indexes;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/**
 * Says which rows are equal.
 *
 * @param ids for each row, a number below {@code count} that it shares with just its equals
 */
@Internal
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
public record Groups(int[] ids, int count) {
    /**
     * The rows group by group, where both the groups and their rows keep to this order of all rows.
     */
    public Grouping arrange(int[] order) {
        int[] numbers = new int[count];
        int[] places = Indexes.pick(ids, order);
        int next = 0;
        for (int at = 0; at < places.length; at++) {
            if (numbers[places[at]] == 0) {
                numbers[places[at]] = ++next;
            }
            places[at] = numbers[places[at]] - 1;
        }
        return Grouping.of(places, next).among(order);
    }

    public int[] firstRows() {
        int[] first = new int[count];
        for (int row = ids.length - 1; row >= 0; row--) {
            first[ids[row]] = row;
        }
        return first;
    }

    /** For each group, its last row among those from {@code from} up to {@code to}; or -1. */
    public int[] lastRows(int from, int to) {
        int[] last = new int[count];
        Arrays.fill(last, -1);
        for (int row = from; row < to; row++) {
            last[ids[row]] = row;
        }
        return last;
    }
}
