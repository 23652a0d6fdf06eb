package io.flinkgpu.core.engine;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * A stable order of rows by a small group number, made in linear time.
 *
 * @param order the rows' indexes, group by group
 * @param starts where each group begins in that order, and then where the last one ends
 */
@Internal
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
public record Grouping(int[] order, int[] starts) {
    public static Grouping of(int rows, int groups, IntUnaryOperator groupOfRow) {
        int[] numbers = new int[rows];
        Arrays.setAll(numbers, groupOfRow);
        return of(numbers, groups);
    }

    /** By each row's group. */
    public static Grouping of(int[] numbers, int groups) {
        int[] starts = new int[groups + 1];
        for (int group : numbers) {
            starts[group + 1]++;
        }
        for (int group = 0; group < groups; group++) {
            starts[group + 1] += starts[group];
        }
        int[] next = starts.clone();
        int[] order = new int[numbers.length];
        for (int row = 0; row < numbers.length; row++) {
            order[next[numbers[row]]++] = row;
        }
        return new Grouping(order, starts);
    }

    /** The same groups, where what was grouped are the places in a list of rows. */
    public Grouping among(int[] rows) {
        return new Grouping(Indexes.pick(rows, order), starts);
    }

    /** How many groups there are. */
    public int count() {
        return starts.length - 1;
    }

    /** The table's rows at the places from {@code from} up to {@code to} of this order. */
    public GpuTable gather(Engine engine, GpuTable table, int from, int to) {
        return engine.gather(table, Arrays.copyOfRange(order, from, to));
    }
}
