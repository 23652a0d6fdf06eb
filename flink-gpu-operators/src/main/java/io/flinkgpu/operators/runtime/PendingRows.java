package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.PiecedTable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;

/** Pieces that wait on the heap until they are worth a call to the engine. */
@Internal
public final class PendingRows {
    private final List<HostTable> pieces = new ArrayList<>();
    private long rows;
    private long bytes;

    public void add(HostTable piece) {
        if (piece.rowCount() > 0) {
            pieces.add(piece);
            rows += piece.rowCount();
            bytes += piece.sizeInBytes();
        }
    }

    public long rows() {
        return rows;
    }

    public long bytes() {
        return bytes;
    }

    /** All rows in order, of which there is at least one. It leaves this empty. */
    public PiecedTable take() {
        PiecedTable all = new PiecedTable(pieces);
        pieces.clear();
        rows = 0;
        bytes = 0;
        return all;
    }
}
