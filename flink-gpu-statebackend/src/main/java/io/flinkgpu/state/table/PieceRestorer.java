package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.store.StateHeader;
import io.flinkgpu.state.tier.PieceScanner;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.flink.util.StateMigrationException;

/**
 * Rebuilds a state's chunks from pieces in restored keyed state. It verifies each piece, so that
 * damage fails the restore and not some later batch. If the state lives in that keyed state, the
 * rows stay there until they are read. Otherwise they are {@linkplain PieceMigration migrated}.
 */
final class PieceRestorer {
    @SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
    private record Found(Piece piece, int storedBytes, long[] sortValues, BitSet passed) {}

    private final ChunkSet chunks;
    private final PieceStore source;
    private final Set<PieceId> bitmaps = new HashSet<>();

    /** The pieces that lack some of the state's columns. */
    private final List<PieceId> narrow = new ArrayList<>();

    /** The pieces of the next chunk. */
    private final List<Found> next = new ArrayList<>();

    private long nextBytes;
    private int nextRows;

    private PieceRestorer(ChunkSet chunks, PieceStore source) {
        this.chunks = chunks;
        this.source = source;
    }

    static void restore(ChunkSet chunks, PieceStore source) throws StateMigrationException {
        PieceRestorer restore = new PieceRestorer(chunks, source);
        List<PieceId> ids = restore.readHeaders();
        if (source.equals(chunks.store())) {
            PieceScanner.readAll(chunks.placement(), source, ids, restore::summarize, restore::add);
            restore.finishChunk();
        } else {
            new PieceMigration(chunks, source, null, restore.bitmaps).migrate(ids);
        }
        new PieceMigration(chunks, source, chunks.spec().narrower(), restore.bitmaps)
                .migrate(restore.narrow);
    }

    /**
     * Reads and checks the headers. Returns the pieces' ids in the order of their numbers, which
     * brings the pieces of one chunk together again.
     */
    private List<PieceId> readHeaders() throws StateMigrationException {
        List<PieceId> ids = new ArrayList<>();
        for (Map.Entry<Integer, StateHeader> entry : source.readHeaders().entrySet()) {
            int group = entry.getKey();
            StateHeader header = entry.getValue();
            TableStateSpec.NarrowerLayout narrower = chunks.spec().narrower();
            boolean isNarrow = narrower != null && header.signature().equals(narrower.signature());
            if (!isNarrow) {
                chunks.spec().checkSignature(header.signature());
            }
            chunks.horizon().restore(group, header.removedThrough());
            for (long number : requireNonNull(header.numbers())) {
                (number < 0 ? bitmaps : isNarrow ? narrow : ids).add(new PieceId(group, number));
            }
        }
        ids.sort(Comparator.comparingLong(PieceId::number));
        return ids;
    }

    private Found summarize(PieceId id, HostTable rows, int storedBytes) {
        long[] times = rows.column(TableStateSpec.TIME).toLongs();
        // If the horizon is forgotten, the rows behind it must be marked as removed, or they would
        // reappear.
        BitSet passed = new BitSet();
        if (!chunks.spec().keepsHorizon()) {
            long horizon = chunks.horizon().of(id.keyGroup());
            IntStream.range(0, times.length)
                    .filter(row -> times[row] <= horizon)
                    .forEach(passed::set);
        }
        return new Found(
                Piece.of(id, 0, rows.sizeInBytes(), times),
                storedBytes,
                rows.column(chunks.sortColumn()).toLongs(),
                passed);
    }

    private void add(Found found) {
        Piece piece = found.piece();
        if (nextBytes + piece.bytes() > chunks.sizes().chunk()
                || nextRows + piece.rows() > StateChunk.MAX_ROWS) {
            finishChunk();
        }
        next.add(
                new Found(
                        piece.startingAt(nextRows),
                        found.storedBytes(),
                        found.sortValues(),
                        found.passed()));
        nextBytes += piece.bytes();
        nextRows += piece.rows();
    }

    private void finishChunk() {
        if (next.isEmpty()) {
            return;
        }
        BitSet removed = new BitSet();
        long[] sortValues = new long[nextRows];
        for (Found found : next) {
            Piece piece = found.piece();
            System.arraycopy(found.sortValues(), 0, sortValues, piece.first(), piece.rows());
            if (bitmaps.contains(piece.id().removedRows())) {
                source.getRemovedRows(piece.id()).stream()
                        .forEach(row -> removed.set(piece.first() + row));
            }
        }
        StateChunk chunk =
                chunks.addStored(
                        next.stream().map(Found::piece).toList(),
                        next.stream().mapToLong(Found::storedBytes).sum(),
                        removed,
                        sortValues);
        for (Found found : next) {
            found.passed().stream().forEach(row -> chunk.remove(found.piece().first() + row));
        }
        next.clear();
        nextBytes = 0;
        nextRows = 0;
    }
}
