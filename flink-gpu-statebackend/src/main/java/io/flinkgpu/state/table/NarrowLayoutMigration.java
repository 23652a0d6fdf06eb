package io.flinkgpu.state.table;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.tier.PieceScanner;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Migrates restored pieces of a {@link TableStateSpec.NarrowerLayout narrower layout}. Their rows
 * become new chunks, one chunk's worth at a time, and the pieces are deleted.
 */
final class NarrowLayoutMigration {
    private final ChunkSet chunks;
    private final Set<PieceId> bitmaps;
    private final List<Expr> columns = new ArrayList<>();
    private final List<HostTable> pending = new ArrayList<>();
    private long pendingBytes;

    /** {@code bitmaps} holds the ids of all restored bitmaps of removed rows. */
    NarrowLayoutMigration(
            ChunkSet chunks, TableStateSpec.NarrowerLayout layout, Set<PieceId> bitmaps) {
        this.chunks = chunks;
        this.bitmaps = bitmaps;
        for (Expr column : Exprs.columns(chunks.spec().schema())) {
            int stored = layout.columns().indexOf(columns.size());
            columns.add(
                    stored < 0 ? Exprs.nullOf(column.type()) : Exprs.columnHolding(stored, column));
        }
    }

    void migrate(List<PieceId> ids) {
        ids.forEach(chunks::reserveNumber);
        PieceScanner.readAll(
                chunks.placement(),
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
            alive.andNot(chunks.store().getRemovedRows(id));
            chunks.store().delete(id.removedRows());
        }
        chunks.store().delete(id);
        pending.add(rows.filter(alive));
        pendingBytes += rows.sizeInBytes();
        if (pendingBytes >= chunks.sizes().chunk()) {
            flush();
        }
    }

    private void flush() {
        if (!pending.isEmpty()) {
            try (GpuTable widened =
                    chunks.engine().evaluate(HostTable.concatenate(pending), columns)) {
                chunks.add(widened);
            }
        }
        pending.clear();
        pendingBytes = 0;
    }
}
