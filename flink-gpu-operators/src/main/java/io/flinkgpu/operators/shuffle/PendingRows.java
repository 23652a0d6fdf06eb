package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.PiecedTable;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The rows that a {@link ShuffleReceiver} has buffered for one input, until it makes them into one
 * table. It owns the rows that were handed over, and closing it releases their tables.
 */
final class PendingRows implements Resource {
    /**
     * A run of rows that arrived together.
     *
     * @param share the rows if they were handed over; null if they arrived as bytes
     */
    private record ArrivedRun(int rows, @Nullable HandedOverRows share) {}

    private final List<ArrivedRun> stretches = new ArrayList<>();
    private final List<HostTable> pieces = new ArrayList<>();
    private final Scope shares = new Scope();

    void add(HostTable piece) {
        pieces.add(piece);
        stretches.add(new ArrivedRun(piece.rowCount(), null));
    }

    /** Adds rows that were handed over, and takes ownership of them. */
    void add(HandedOverRows share) {
        stretches.add(new ArrivedRun(share.rows(), shares.own(share)));
    }

    /**
     * Returns all rows in their order of arrival as one table, which the caller closes. There must
     * be at least one row.
     */
    GpuTable toTable(Engine engine) {
        if (pieces.size() == stretches.size()) {
            return engine.load(new PiecedTable(pieces));
        }
        List<GpuTable> tables = new ArrayList<>();
        if (!pieces.isEmpty()) {
            tables.add(new PiecedTable(pieces));
        }
        int[] indexes = new int[stretches.stream().mapToInt(ArrivedRun::rows).sum()];
        int at = 0;
        int nextOfPieces = 0;
        int start = pieces.stream().mapToInt(HostTable::rowCount).sum();
        for (ArrivedRun stretch : stretches) {
            HandedOverRows share = stretch.share();
            if (share == null) {
                Indexes.fill(indexes, at, nextOfPieces, stretch.rows());
                at += stretch.rows();
                nextOfPieces += stretch.rows();
            } else {
                for (int place = share.from(); place < share.to(); place++) {
                    indexes[at++] = start + share.order()[place];
                }
                tables.add(share.table());
                start += share.table().rowCount();
            }
        }
        return tables.size() == 1 && indexes.length == start
                ? engine.load(tables.get(0))
                : engine.gather(tables, indexes);
    }

    @Override
    public void close() {
        shares.close();
    }
}
