package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.table.Indexes;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/**
 * A partition of a table's rows into groups with equal keys.
 *
 * @param ids the group of each row, a number below {@code count}
 * @param count the number of groups
 */
@Internal
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
public record RowGroups(int[] ids, int count) {
    /**
     * Arranges the rows group by group. The rows of a group keep the given order, and the groups
     * come in the order of their first rows.
     *
     * @param order the indexes of all rows, in the wanted order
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
        return Grouping.of(places, next).mapToRows(order);
    }

    /** Returns the index of each group's first row. */
    public int[] firstRows() {
        int[] first = new int[count];
        for (int row = ids.length - 1; row >= 0; row--) {
            first[ids[row]] = row;
        }
        return first;
    }

    /**
     * Returns the index of each group's last row within a range of rows, or -1 if it has none
     * there. The range includes {@code from} and excludes {@code to}.
     */
    public int[] lastRows(int from, int to) {
        int[] last = new int[count];
        Arrays.fill(last, -1);
        for (int row = from; row < to; row++) {
            last[ids[row]] = row;
        }
        return last;
    }
}
