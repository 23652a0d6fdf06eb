package io.flinkgpu.state.table;

import java.util.Arrays;

/**
 * The distinct hashes of some rows.
 *
 * @param ofRow for each row, the index of its hash among the values
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record DistinctHashes(long[] values, int[] ofRow) {
    static DistinctHashes of(long[] hashes) {
        int bits = Integer.SIZE - Integer.numberOfLeadingZeros(hashes.length | 1) + 1;
        // A slot holds the index of a value, plus one.
        int[] slots = new int[1 << bits];
        long[] values = new long[hashes.length];
        int[] ofRow = new int[hashes.length];
        int count = 0;
        for (int row = 0; row < hashes.length; row++) {
            int slot = (int) (KeyIndex.mix(hashes[row]) >>> (Long.SIZE - bits));
            while (slots[slot] != 0 && values[slots[slot] - 1] != hashes[row]) {
                slot = (slot + 1) & (slots.length - 1);
            }
            if (slots[slot] == 0) {
                values[count++] = hashes[row];
                slots[slot] = count;
            }
            ofRow[row] = slots[slot] - 1;
        }
        return new DistinctHashes(Arrays.copyOf(values, count), ofRow);
    }
}
