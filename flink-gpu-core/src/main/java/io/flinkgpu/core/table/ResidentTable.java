package io.flinkgpu.core.table;

import static org.apache.flink.util.Preconditions.checkState;

import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/** A table in an engine's memory, which is freed when the last reference is closed. */
@Internal
public abstract class ResidentTable extends GpuTable {
    private final AtomicInteger references = new AtomicInteger(1);

    protected ResidentTable(RowType schema, int rowCount) {
        super(schema, rowCount);
    }

    protected abstract void free();

    /** Subclasses call this before they touch their memory, which may be gone. */
    protected final void checkOpen() {
        checkState(references.get() > 0, "%s is closed.", this);
    }

    @Override
    public final GpuTable retain() {
        checkOpen();
        references.incrementAndGet();
        return this;
    }

    @Override
    public final void close() {
        checkOpen();
        if (references.decrementAndGet() == 0) {
            free();
        }
    }
}
