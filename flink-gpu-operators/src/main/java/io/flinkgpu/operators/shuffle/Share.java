package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;

/**
 * The rows of a sender's table that are for one receiver. It holds a reference to the table.
 *
 * @param heldBytes the memory that the whole table keeps in use
 * @param order has the rows' indexes from {@code from} up to {@code to}
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record Share(GpuTable table, long heldBytes, int[] order, int from, int to) implements Resource {
    int rows() {
        return to - from;
    }

    /** About the size of its own rows. */
    long bytes() {
        return table.sizeInBytes() * rows() / table.rowCount();
    }

    @Override
    public void close() {
        table.close();
    }
}
