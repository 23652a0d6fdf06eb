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

/** The steps between rows and the disk for one state, each of which is timed and counted. */
final class Disk {
    private final PieceStore store;
    private final Path folder;
    private final GpuOptions.Compression compression;
    private final StateMetrics metrics;
    private final TableFormat format = new TableFormat();

    Disk(PieceStore store, Path folder, GpuOptions.Compression compression, StateMetrics metrics) {
        this.store = store;
        this.folder = folder;
        this.compression = compression;
        this.metrics = metrics;
    }

    Path folder() {
        return folder;
    }

    /** Whether this thread can relieve memory by writing to keyed state. */
    boolean canStore() {
        return store.isTaskThread() && store.isOnDisk();
    }

    /** For any thread. */
    byte[] seal(HostTable chunk, Piece piece) {
        return StateMetrics.timed(
                metrics.compression,
                () ->
                        PieceFormat.seal(
                                piece.id(),
                                format.write(chunk.view(piece.first(), piece.end())),
                                compression));
    }

    /** For any thread. */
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
     * A piece in keyed state, for any thread to take while the state is open. Where the backend
     * allows that, it is also that thread that goes to the disk.
     */
    Supplier<ByteBuffer> get(PieceId id) {
        if (store.getsOnAnyThread()) {
            return () -> read(() -> store.get(id));
        }
        ByteBuffer sealed = read(() -> store.get(id));
        return () -> sealed;
    }

    /** The same for a piece of a table that is in a file or in keyed state, by its index. */
    Supplier<ByteBuffer> get(TieredTable table, int piece) {
        SpillFile file = table.file();
        return file == null
                ? get(table.pieces().get(piece).id())
                : () -> read(() -> ByteBuffer.wrap(file.read(piece)));
    }

    /** Moves a table from its file to keyed state. */
    void storeFromFile(TieredTable table) {
        store(table, piece -> get(table, piece).get().array());
    }

    private ByteBuffer read(Supplier<ByteBuffer> source) {
        ByteBuffer sealed = StateMetrics.timed(metrics.disk, source);
        metrics.bytesFromDisk.inc(sealed.remaining());
        return sealed;
    }

    /** Writes a table's pieces to keyed state in order, each as soon as the function has it. */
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

    /** The same to a local file, for any thread. */
    void spill(TieredTable table, IntFunction<byte[]> pieces) {
        table.written(SpillFile.write(folder, table.pieces().size(), pieces, metrics));
    }
}
