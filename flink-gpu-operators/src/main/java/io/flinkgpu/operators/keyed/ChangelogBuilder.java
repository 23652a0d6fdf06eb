package io.flinkgpu.operators.keyed;

import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/**
 * Collects the changelog rows that an operator is going to emit: for each, its index in a table and
 * its row kind. The operator then gathers all of them from the table in one call.
 */
@Internal
public final class ChangelogBuilder {
    private int[] rows = new int[16];
    private byte[] kinds = new byte[16];
    private int size;

    public void add(int row, byte kind) {
        if (size == rows.length) {
            rows = Arrays.copyOf(rows, 2 * size);
            kinds = Arrays.copyOf(kinds, 2 * size);
        }
        rows[size] = row;
        kinds[size++] = kind;
    }

    public int size() {
        return size;
    }

    public int[] rows() {
        return Arrays.copyOf(rows, size);
    }

    public byte[] kinds() {
        return Arrays.copyOf(kinds, size);
    }
}
