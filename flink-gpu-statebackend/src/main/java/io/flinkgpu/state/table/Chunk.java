package io.flinkgpu.state.table;

import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.TimeRange;
import io.flinkgpu.state.tier.Selection;
import io.flinkgpu.state.tier.TieredTable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/** Rows that never change, and the marks of those that were removed. */
final class Chunk {
    /** The index has so many bits for a row. */
    private static final int ROW_BITS = 22;

    static final int MAX_ROWS = 1 << ROW_BITS;

    private final long id;
    private final TieredTable table;
    private final TimeRange times;
    private final BitSet removed;

    /** The removed rows that keyed state does not know of yet. */
    private BitSet unsaved = new BitSet();

    private int remaining;

    Chunk(long id, TieredTable table, BitSet removed) {
        this.id = id;
        this.table = table;
        this.times =
                table.pieces().stream().map(Piece::times).reduce(TimeRange.EMPTY, TimeRange::union);
        this.removed = removed;
        this.remaining = table.rows() - removed.cardinality();
    }

    /** Never used again while the state is open. */
    long id() {
        return id;
    }

    /** A row of this chunk among those of all. */
    long place(int row) {
        return (id << ROW_BITS) | row;
    }

    static long idAt(long place) {
        return place >>> ROW_BITS;
    }

    static int rowAt(long place) {
        return (int) place & (MAX_ROWS - 1);
    }

    TieredTable table() {
        return table;
    }

    TimeRange times() {
        return times;
    }

    int remainingRows() {
        return remaining;
    }

    /** About the size of the rows that were not removed. */
    long remainingBytes() {
        return table.bytes() * remaining / table.rows();
    }

    /** Whether any of these rows was not removed. */
    boolean hasAny(int from, int to) {
        for (int row = from; row < to; row++) {
            if (!removed.get(row)) {
                return true;
            }
        }
        return false;
    }

    void remove(int row) {
        if (!removed.get(row)) {
            removed.set(row);
            unsaved.set(row);
            remaining--;
        }
    }

    void removePieces(Predicate<Piece> wanted) {
        table.pieces().stream()
                .filter(wanted)
                .forEach(
                        piece -> IntStream.range(piece.first(), piece.end()).forEach(this::remove));
    }

    /** The remaining ones of these rows. It takes over the set. */
    Optional<Selection> select(BitSet rows) {
        rows.andNot(removed);
        return rows.isEmpty() ? Optional.empty() : Optional.of(new Selection(table, rows));
    }

    Optional<Selection> selectPieces(Predicate<Piece> wanted) {
        BitSet rows = new BitSet();
        table.pieces().stream()
                .filter(wanted)
                .forEach(piece -> rows.set(piece.first(), piece.end()));
        return select(rows);
    }

    boolean isEmpty(Horizon horizon) {
        return remaining == 0
                || (times.first() <= horizon.latest()
                        && table.pieces().stream().allMatch(horizon::hasPassed));
    }

    /** Whether more than half of the rows are removed or have passed. */
    boolean isMostlyGarbage(Horizon horizon) {
        int alive = remaining;
        if (times.first() <= horizon.latest()) {
            for (Piece piece : table.pieces()) {
                if (piece.mostBy() <= horizon.of(piece)) {
                    alive -= piece.rows() - removedOf(piece).cardinality();
                }
            }
        }
        return 2 * alive < table.rows();
    }

    /** Counted from the piece's first row. */
    BitSet removedOf(Piece piece) {
        return removed.get(piece.first(), piece.end());
    }

    /** The pieces that have lost rows since the last call. */
    List<Piece> takeChanged() {
        BitSet rows = unsaved;
        unsaved = new BitSet();
        return rows.isEmpty()
                ? List.of()
                : table.pieces().stream()
                        .filter(piece -> !rows.get(piece.first(), piece.end()).isEmpty())
                        .toList();
    }

    /** What keyed state has of this chunk, once it is stored. */
    List<PieceId> storedIds() {
        List<PieceId> ids = new ArrayList<>();
        for (Piece piece : table.pieces()) {
            ids.add(piece.id());
            if (!removedOf(piece).isEmpty()) {
                ids.add(piece.id().removedRows());
            }
        }
        return ids;
    }
}
