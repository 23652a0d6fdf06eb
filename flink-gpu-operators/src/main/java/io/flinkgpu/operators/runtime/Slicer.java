package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.function.ThrowingConsumer;

/**
 * Cuts batches for a step that may make far more bytes than it gets, and whose results cannot be
 * estimated beforehand. It goes by what the step made of the last slice. An operator has its own,
 * on the task's thread.
 */
@Internal
public final class Slicer {
    /** The size of a slice until the first result is known. */
    private static final int FIRST_ROWS = 1024;

    private final Engine engine;
    private final BatchLimits limits;

    /** Negative until the first result is known. */
    private double bytesPerRow = -1;

    public Slicer(Engine engine, BatchLimits limits) {
        this.engine = engine;
        this.limits = limits;
    }

    /** Notes that a slice of so many rows has led to a table of this size. */
    public void observe(int rows, long bytes) {
        if (rows > 0) {
            bytesPerRow = (double) bytes / rows;
        }
    }

    /** Lends the step the batch's rows in order, mostly all at once. */
    public <E extends Exception> void forEach(GpuTable batch, ThrowingConsumer<GpuTable, E> step)
            throws E {
        int count = batch.rowCount();
        if (rowsOfNextSlice(batch, count) == count) {
            step.accept(batch);
            return;
        }
        for (int from = 0, to; from < count; from = to) {
            to = from + rowsOfNextSlice(batch, count - from);
            try (GpuTable slice = engine.gather(batch, Indexes.range(from, to))) {
                step.accept(slice);
            }
        }
    }

    private int rowsOfNextSlice(GpuTable batch, int left) {
        if (bytesPerRow < 0) {
            return Math.min(left, FIRST_ROWS);
        }
        return limits.tolerates(bytesPerRow * left, batch::sizeInBytes)
                ? left
                : Math.min(left, limits.rowsOfSize(bytesPerRow));
    }
}
