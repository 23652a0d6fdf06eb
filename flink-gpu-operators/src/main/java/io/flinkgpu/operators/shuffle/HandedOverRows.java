package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;

/**
 * The rows of a sender's table that are handed over to one receiver, without a copy. It holds a
 * reference to the whole table, which {@link #close} releases.
 *
 * @param heldBytes the memory that the whole table keeps in use
 * @param order an array whose range from {@code from}, inclusive, to {@code to}, exclusive, holds
 *     the indexes of the rows
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
record HandedOverRows(GpuTable table, long heldBytes, int[] order, int from, int to)
        implements Resource {
    int rows() {
        return to - from;
    }

    /** Returns an estimate of the size of these rows alone. */
    long bytes() {
        return table.sizeInBytes() * rows() / table.rowCount();
    }

    @Override
    public void close() {
        table.close();
    }
}
