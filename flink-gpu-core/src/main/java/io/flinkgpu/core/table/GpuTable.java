package io.flinkgpu.core.table;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/**
 * An immutable batch of rows, held as columns.
 *
 * <p>Ownership, for all of flink-gpu: a method that returns a table gives the caller a reference to
 * close, and a method that takes one only borrows it. So an operator closes what it emitted after
 * {@code collect}, and calls {@link #retain} on an input that it keeps. This holds with object
 * reuse on or off, and with several consumers.
 *
 * <p>An engine returns a table only once its stream has finished it, so any thread may read or
 * close it.
 */
@Internal
public abstract class GpuTable implements Resource {
    private final RowType schema;
    private final int rowCount;

    protected GpuTable(RowType schema, int rowCount) {
        this.schema = schema;
        this.rowCount = rowCount;
    }

    public final RowType schema() {
        return schema;
    }

    public final int rowCount() {
        return rowCount;
    }

    public abstract long sizeInBytes();

    /**
     * The memory that it keeps in use. Its columns may lie in allocations with those of other
     * tables.
     */
    public long heldBytes() {
        return sizeInBytes();
    }

    public int nullCount(int column) {
        return hostPieces().stream().mapToInt(piece -> piece.column(column).nullCount()).sum();
    }

    /** Returns this table with one more reference, for the caller to close. */
    public abstract GpuTable retain();

    /** The same rows on the heap. */
    public abstract HostTable toHost();

    /** The same in one or more pieces, where that saves a copy. */
    public List<HostTable> hostPieces() {
        return List.of(toHost());
    }

    /**
     * The same in any memory of the host's, where that saves a copy. It must not be read once the
     * scope is closed, but outlives this table.
     */
    public HostTable lend(Scope scope) {
        return toHost();
    }

    @Override
    public final String toString() {
        return getClass().getSimpleName() + "(" + rowCount + " rows of " + schema + ")";
    }
}
