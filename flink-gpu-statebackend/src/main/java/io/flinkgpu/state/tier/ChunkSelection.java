package io.flinkgpu.state.tier;

import io.flinkgpu.core.table.Indexes;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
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

    /** Returns the indexes of the pieces that hold a selected row. */
    List<Integer> touchedPieces() {
        List<Integer> touched = new ArrayList<>();
        for (int row = rows.nextSetBit(0); row >= 0; ) {
            int selected = row;
            int index = table.firstPiece(piece -> piece.end() > selected);
            touched.add(index);
            row = rows.nextSetBit(table.pieces().get(index).end());
        }
        return touched;
    }

    /** Returns the estimated size of the selected rows. */
    public long bytes() {
        return table.bytes() * rows.cardinality() / table.rows();
    }

    /** Returns the estimated size of the pieces or blocks that a read from disk would take. */
    long diskBytes() {
        return table.blocks() == null
                ? touchedPieces().stream()
                        .mapToLong(index -> table.pieces().get(index).bytes())
                        .sum()
                : Math.min(
                        table.bytes(),
                        bytes() + (long) rows.cardinality() * RowBlockFile.PLAIN_BLOCK_BYTES);
    }

    public int[] indexes() {
        return Indexes.of(rows);
    }
}
