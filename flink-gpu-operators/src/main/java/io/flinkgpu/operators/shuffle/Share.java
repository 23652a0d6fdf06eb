package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;

/**
 * The rows of a sender's table that are for one receiver. It holds a reference to the table.
 *
 * @param tableBytes the size of the whole table
 * @param order has the rows' indexes from {@code from} up to {@code to}
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record Share(GpuTable table, long tableBytes, int[] order, int from, int to) implements Resource {
    int rows() {
        return to - from;
    }

    /** About the size of its own rows. */
    long bytes() {
        return tableBytes * rows() / table.rowCount();
    }

    @Override
    public void close() {
        table.close();
    }
}
