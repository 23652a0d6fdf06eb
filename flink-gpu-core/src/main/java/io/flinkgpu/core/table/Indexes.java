package io.flinkgpu.core.table;

import java.util.BitSet;
import org.apache.flink.annotation.Internal;

/**
 * Passes over the indexes of a batch's rows. They are plain loops, since a stream makes several
 * virtual calls for each row.
 */
@Internal
public final class Indexes {
    private Indexes() {}

    /** From 0 up to the count. */
    public static int[] range(int count) {
        return range(0, count);
    }

    /** From {@code from} up to {@code to}. */
    public static int[] range(int from, int to) {
        int[] indexes = new int[to - from];
        fill(indexes, 0, from, to - from);
        return indexes;
    }

    /** So many consecutive numbers. */
    public static long[] longRange(long first, int count) {
        long[] numbers = new long[count];
        for (int step = 0; step < count; step++) {
            numbers[step] = first + step;
        }
        return numbers;
    }

    /** Writes so many consecutive indexes from a place on. */
    public static void fill(int[] indexes, int at, int first, int count) {
        for (int step = 0; step < count; step++) {
            indexes[at + step] = first + step;
        }
    }

    /** The members in order. */
    public static int[] of(BitSet rows) {
        int[] indexes = new int[rows.cardinality()];
        write(rows, 0, indexes, 0);
        return indexes;
    }

    /** Writes each member plus a shift from a place on, and returns the place after them. */
    public static int write(BitSet rows, int shift, int[] indexes, int from) {
        long[] words = rows.toLongArray();
        int at = from;
        for (int index = 0; index < words.length; index++) {
            int first = shift + index * Long.SIZE;
            for (long word = words[index]; word != 0; word &= word - 1) {
                indexes[at++] = first + Long.numberOfTrailingZeros(word);
            }
        }
        return at;
    }

    /** The values at these indexes. */
    public static int[] pick(int[] values, int[] indexes) {
        int[] picked = new int[indexes.length];
        for (int at = 0; at < indexes.length; at++) {
            picked[at] = values[indexes[at]];
        }
        return picked;
    }

    public static long[] pick(long[] values, int[] indexes) {
        long[] picked = new long[indexes.length];
        for (int at = 0; at < indexes.length; at++) {
            picked[at] = values[indexes[at]];
        }
        return picked;
    }

    public static byte[] pick(byte[] values, int[] indexes) {
        byte[] picked = new byte[indexes.length];
        for (int at = 0; at < indexes.length; at++) {
            picked[at] = values[indexes[at]];
        }
        return picked;
    }

    /** -1 if there is none. */
    public static int max(int[] indexes) {
        int max = -1;
        for (int index : indexes) {
            max = Math.max(max, index);
        }
        return max;
    }

    public static boolean anyNegative(int[] indexes) {
        int all = 0;
        for (int index : indexes) {
            all |= index;
        }
        return all < 0;
    }
}
