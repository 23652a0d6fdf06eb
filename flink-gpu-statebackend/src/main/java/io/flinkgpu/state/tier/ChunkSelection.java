package io.flinkgpu.state.tier;

import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.state.store.Piece;
import java.util.BitSet;
import org.apache.flink.annotation.Internal;

/** One or more selected rows of a chunk. They are read in the order of their indexes. */
@Internal
public record ChunkSelection(TieredTable table, BitSet rows) {
    public static ChunkSelection all(TieredTable table) {
        BitSet rows = new BitSet(table.rows());
        rows.set(0, table.rows());
        return new ChunkSelection(table, rows);
    }

    boolean isAll() {
        return rows.nextClearBit(0) >= table.rows();
    }

    boolean touches(Piece piece) {
        int next = rows.nextSetBit(piece.first());
        return next >= 0 && next < piece.end();
    }

    /** Returns the estimated size of the selected rows. */
    public long bytes() {
        return table.bytes() * rows.cardinality() / table.rows();
    }

    /** Returns the estimated size of the pieces or blocks that a read from disk would take. */
    long diskBytes() {
        return table.blocks() == null
                ? table.pieces().stream().filter(this::touches).mapToLong(Piece::bytes).sum()
                : Math.min(
                        table.bytes(),
                        bytes() + (long) rows.cardinality() * RowBlockFile.BLOCK_BYTES);
    }

    public int[] indexes() {
        return Indexes.of(rows);
    }
}
