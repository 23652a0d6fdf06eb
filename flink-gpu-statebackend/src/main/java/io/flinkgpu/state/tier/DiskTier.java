package io.flinkgpu.state.tier;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.TableFormat;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceFormat;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.PieceStore;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/**
 * Serializes, compresses, writes and reads the pieces of one state, in keyed state or in spill
 * files. It records the time and the bytes of each step in the state's metrics.
 */
final class DiskTier {
    private final PieceStore store;
    private final Path folder;
    private final GpuOptions.Compression compression;
    private final StateMetrics metrics;
    private final TableFormat format = new TableFormat();

    DiskTier(
            PieceStore store,
            Path folder,
            GpuOptions.Compression compression,
            StateMetrics metrics) {
        this.store = store;
        this.folder = folder;
        this.compression = compression;
        this.metrics = metrics;
    }

    Path folder() {
        return folder;
    }

    /** Whether the calling thread can free memory by writing to keyed state. */
    boolean canStore() {
        return store.isTaskThread() && store.isOnDisk();
    }

    /** Serializes and compresses one piece of a chunk. Any thread may call this. */
    byte[] seal(HostTable chunk, Piece piece) {
        return StateMetrics.timed(
                metrics.compression,
                () ->
                        PieceFormat.seal(
                                piece.id(),
                                format.write(chunk.view(piece.first(), piece.end())),
                                compression));
    }

    /** Verifies, decompresses and deserializes a sealed piece. Any thread may call this. */
    HostTable open(PieceId id, ByteBuffer sealed) {
        return StateMetrics.timed(
                metrics.compression,
                () -> {
                    try {
                        return format.read(PieceFormat.open(id, sealed));
                    } catch (IOException | RuntimeException e) {
                        throw store.cannotRead(id, e);
                    }
                });
    }

    /**
     * Returns a supplier of a piece in keyed state, which any thread may call while the state is
     * open. If the backend allows reads from other threads, the supplier does the read. Otherwise
     * this method does.
     */
    Supplier<ByteBuffer> get(PieceId id) {
        if (store.getsOnAnyThread()) {
            return () -> read(() -> store.get(id));
        }
        ByteBuffer sealed = read(() -> store.get(id));
        return () -> sealed;
    }

    /**
     * Returns a supplier of the piece with this index, from the table's spill file if it has one
     * and otherwise from keyed state.
     */
    Supplier<ByteBuffer> get(TieredTable table, int piece) {
        SpillFile file = table.file();
        return file == null
                ? get(table.pieces().get(piece).id())
                : () -> read(() -> ByteBuffer.wrap(file.read(piece)));
    }

    /** Moves a table's pieces from its spill file to keyed state. */
    void storeFromFile(TieredTable table) {
        store(table, piece -> get(table, piece).get().array());
    }

    private ByteBuffer read(Supplier<ByteBuffer> source) {
        ByteBuffer sealed = StateMetrics.timed(metrics.disk, source);
        metrics.bytesFromDisk.inc(sealed.remaining());
        return sealed;
    }

    /** Writes a table's pieces to keyed state in order, each as soon as the function returns it. */
    void store(TieredTable table, IntFunction<byte[]> pieces) {
        long bytes = 0;
        for (int index = 0; index < table.pieces().size(); index++) {
            PieceId id = table.pieces().get(index).id();
            byte[] sealed = pieces.apply(index);
            StateMetrics.time(metrics.disk, () -> store.put(id, sealed));
            metrics.bytesToDisk.inc(sealed.length);
            bytes += sealed.length;
        }
        table.stored(bytes);
    }

    /** Writes a table's pieces to a spill file. Any thread may call this. */
    void spill(TieredTable table, IntFunction<byte[]> pieces) {
        table.written(SpillFile.write(folder, table.pieces().size(), pieces, metrics));
    }
}
