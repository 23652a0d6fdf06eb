package io.flinkgpu.state;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Table state as immutable chunks in the engine's memory, written back to a {@link PieceStore} at
 * each snapshot. A chunk that has not changed is not written again.
 */
final class ChunkedTableState implements TableState {
    /** Fewer chunks than this are not worth the engine calls of a merge. */
    private static final int MIN_MERGED_CHUNKS = 4;

    /** Keeps a chunk far from the 2 GiB that a column, or a copy to the host, can hold. */
    private static final long MAX_CHUNK_BYTES = 256 << 20;

    /** The stored pieces are empty until the chunk's first snapshot. */
    private record Chunk(GpuTable rows, TimeRange times, List<PieceStore.PieceId> stored) {}

    private final TableStateSpec spec;
    private final Engine engine;
    private final PieceStore store;

    /** The oldest first. */
    private final List<Chunk> chunks = new ArrayList<>();

    private final List<PieceStore.PieceId> obsolete = new ArrayList<>();

    /** For each key group. They can differ, since subtasks see idleness at different moments. */
    private final long[] removedBeforeRestore;

    private long removedThrough = Long.MIN_VALUE;

    private ChunkedTableState(
            TableStateSpec spec, Engine engine, PieceStore store, long[] removedBeforeRestore) {
        this.spec = spec;
        this.engine = engine;
        this.store = store;
        this.removedBeforeRestore = removedBeforeRestore;
    }

    static TableState restore(TableStateSpec spec, Engine engine, PieceStore store)
            throws Exception {
        ChunkedTableState state = new ChunkedTableState(spec, engine, store, store.readHeaders());
        try {
            Loader loader = state.new Loader();
            store.readAll(loader::add);
            loader.finishChunk();
            return state;
        } catch (Exception | Error e) {
            state.close();
            throw e;
        }
    }

    /** Joins the many small pieces of a restore into few chunks. */
    private final class Loader {
        private final List<PieceStore.PieceId> ids = new ArrayList<>();
        private final List<HostTable> pieces = new ArrayList<>();
        private long bytes;

        void add(PieceStore.PieceId id, HostTable piece) {
            ids.add(id);
            pieces.add(piece);
            bytes += piece.sizeInBytes();
            if (bytes >= MAX_CHUNK_BYTES / MIN_MERGED_CHUNKS) {
                finishChunk();
            }
        }

        void finishChunk() {
            if (!pieces.isEmpty()) {
                HostTable rows = HostTable.concatenate(pieces);
                chunks.add(
                        new Chunk(
                                engine.load(rows),
                                TimeRange.of(rows.column(TableStateSpec.TIME)),
                                new ArrayList<>(ids)));
                ids.clear();
                pieces.clear();
                bytes = 0;
            }
        }
    }

    @Override
    public void append(GpuTable rows, TimeRange times) {
        add(engine.load(rows), times);
        compact();
    }

    /**
     * Merges the newest chunks, taking in an older one only if it is not much larger than they are
     * together. So a row is merged a logarithmic number of times.
     */
    private void compact() {
        int first = chunks.size();
        long rows = 0;
        long bytes = 0;
        for (; first > 0; first--) {
            GpuTable older = chunks.get(first - 1).rows();
            bytes += older.sizeInBytes();
            if (bytes > MAX_CHUNK_BYTES || (rows > 0 && older.rowCount() > 2 * rows)) {
                break;
            }
            rows += older.rowCount();
        }
        if (chunks.size() - first >= MIN_MERGED_CHUNKS) {
            List<Chunk> newest = List.copyOf(chunks.subList(first, chunks.size()));
            add(
                    merge(newest.stream().map(Chunk::rows).toList()),
                    newest.stream().map(Chunk::times).reduce(TimeRange.EMPTY, TimeRange::union));
            newest.forEach(this::drop);
        }
    }

    @Override
    public Optional<GpuTable> removeThrough(long time) {
        removedThrough = Math.max(removedThrough, time);
        List<Chunk> affected =
                chunks.stream().filter(chunk -> chunk.times().first() <= time).toList();
        try (Scope scope = new Scope()) {
            List<GpuTable> removed = new ArrayList<>();
            for (Chunk chunk : affected) {
                if (chunk.times().last() <= time) {
                    removed.add(chunk.rows());
                } else {
                    removed.add(scope.own(select(chunk, Op.LESS_OR_EQUAL, time)));
                    add(
                            select(chunk, Op.GREATER, time),
                            new TimeRange(time + 1, chunk.times().last()));
                }
            }
            removed.removeIf(table -> table.rowCount() == 0);
            Optional<GpuTable> merged =
                    removed.isEmpty() ? Optional.empty() : Optional.of(merge(removed));
            affected.forEach(this::drop);
            return merged;
        }
    }

    @Override
    public long removedThrough(int keyGroup) {
        return Math.max(removedThrough, removedBeforeRestore[keyGroup]);
    }

    @Override
    public void snapshot() throws Exception {
        for (PieceStore.PieceId piece : obsolete) {
            store.delete(piece);
        }
        obsolete.clear();
        for (Chunk chunk : chunks) {
            if (chunk.stored().isEmpty()) {
                chunk.stored().addAll(store.write(engine, chunk.rows()));
            }
        }
        store.writeHeaders(this::removedThrough);
    }

    @Override
    public void close() {
        chunks.forEach(chunk -> chunk.rows().close());
        chunks.clear();
    }

    private GpuTable select(Chunk chunk, Op comparison, long time) {
        return engine.filter(
                chunk.rows(),
                Exprs.compare(
                        comparison,
                        Exprs.column(spec.schema(), TableStateSpec.TIME),
                        Exprs.literal(time)));
    }

    private GpuTable merge(List<GpuTable> tables) {
        try (GpuTable all = engine.concatenate(tables)) {
            return engine.aggregate(all, spec.reductions());
        }
    }

    /** Takes the caller's reference. */
    private void add(GpuTable rows, TimeRange times) {
        if (rows.rowCount() == 0) {
            rows.close();
        } else {
            chunks.add(new Chunk(rows, times, new ArrayList<>()));
        }
    }

    private void drop(Chunk chunk) {
        chunks.remove(chunk);
        obsolete.addAll(chunk.stored());
        chunk.rows().close();
    }
}
