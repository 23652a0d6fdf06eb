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
     * @param handedOver the rows if they were handed over; null if they arrived as bytes
     */
    private record ArrivedRun(int rows, @Nullable HandedOverRows handedOver) {}

    private final List<ArrivedRun> runs = new ArrayList<>();
    private final List<HostTable> pieces = new ArrayList<>();
    private final Scope handedOverScope = new Scope();

    void add(HostTable piece) {
        pieces.add(piece);
        runs.add(new ArrivedRun(piece.rowCount(), null));
    }

    /** Adds rows that were handed over, and takes ownership of them. */
    void add(HandedOverRows handedOver) {
        runs.add(new ArrivedRun(handedOver.rows(), handedOverScope.own(handedOver)));
    }

    /**
     * Returns all rows in their order of arrival as one table, which the caller closes. There must
     * be at least one row.
     */
    GpuTable toTable(Engine engine) {
        if (pieces.size() == runs.size()) {
            return engine.load(new PiecedTable(pieces));
        }
        List<GpuTable> tables = new ArrayList<>();
        if (!pieces.isEmpty()) {
            tables.add(new PiecedTable(pieces));
        }
        int[] indexes = new int[runs.stream().mapToInt(ArrivedRun::rows).sum()];
        int at = 0;
        int nextOfPieces = 0;
        int start = pieces.stream().mapToInt(HostTable::rowCount).sum();
        for (ArrivedRun run : runs) {
            HandedOverRows handedOver = run.handedOver();
            if (handedOver == null) {
                Indexes.fill(indexes, at, nextOfPieces, run.rows());
                at += run.rows();
                nextOfPieces += run.rows();
            } else {
                for (int place = handedOver.from(); place < handedOver.to(); place++) {
                    indexes[at++] = start + handedOver.order()[place];
                }
                tables.add(handedOver.table());
                start += handedOver.table().rowCount();
            }
        }
        return tables.size() == 1 && indexes.length == start
                ? engine.load(tables.get(0))
                : engine.gather(tables, indexes);
    }

    @Override
    public void close() {
        handedOverScope.close();
    }
}
