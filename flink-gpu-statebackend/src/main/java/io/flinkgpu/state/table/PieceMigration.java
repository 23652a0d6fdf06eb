package io.flinkgpu.state.table;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.PiecedTable;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.tier.PieceScanner;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Turns the remaining rows of restored pieces into new chunks, one chunk's worth at a time. That is
 * needed if the state does not live in the keyed state that has the pieces, or if they have a
 * {@link TableStateSpec.NarrowerLayout narrower layout}.
 */
final class PieceMigration {
    private final ChunkSet chunks;
    private final PieceStore source;
    private final Set<PieceId> bitmaps;
    private final List<Expr> columns = new ArrayList<>();
    private final List<HostTable> pending = new ArrayList<>();
    private long pendingBytes;

    /**
     * Creates the migration of one state.
     *
     * @param layout the layout of the pieces, or null if it is the state's own
     * @param bitmaps the ids of all restored bitmaps of removed rows
     */
    PieceMigration(
            ChunkSet chunks,
            PieceStore source,
            TableStateSpec.@Nullable NarrowerLayout layout,
            Set<PieceId> bitmaps) {
        this.chunks = chunks;
        this.source = source;
        this.bitmaps = bitmaps;
        for (Expr column : Exprs.columns(chunks.spec().schema())) {
            int stored = layout == null ? columns.size() : layout.columns().indexOf(columns.size());
            columns.add(
                    stored < 0 ? Exprs.nullOf(column.type()) : Exprs.columnHolding(stored, column));
        }
    }

    void migrate(List<PieceId> ids) {
        ids.forEach(chunks::reserveNumber);
        PieceScanner.readAll(
                chunks.placement(),
                source,
                ids,
                (id, rows, storedBytes) -> Map.entry(id, rows),
                piece -> take(piece.getKey(), piece.getValue()));
        flush();
    }

    private void take(PieceId id, HostTable rows) {
        BitSet alive = new BitSet();
        long[] times = rows.column(TableStateSpec.TIME).toLongs();
        for (int row = 0; row < times.length; row++) {
            alive.set(row, times[row] > chunks.horizon().of(id.keyGroup()));
        }
        if (bitmaps.contains(id.removedRows())) {
            alive.andNot(source.getRemovedRows(id));
            delete(id.removedRows());
        }
        delete(id);
        pending.add(rows.filter(alive));
        pendingBytes += rows.sizeInBytes();
        if (pendingBytes >= chunks.sizes().chunk()) {
            flush();
        }
    }

    private void delete(PieceId id) {
        // Any other store is deleted as a whole after the restore.
        if (source.equals(chunks.store())) {
            source.delete(id);
        }
    }

    private void flush() {
        if (!pending.isEmpty()) {
            try (GpuTable widened = chunks.engine().evaluate(new PiecedTable(pending), columns)) {
                chunks.add(widened);
            }
        }
        pending.clear();
        pendingBytes = 0;
    }
}
