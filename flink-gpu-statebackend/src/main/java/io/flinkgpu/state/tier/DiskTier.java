package io.flinkgpu.state.tier;

import static java.util.Objects.requireNonNull;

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
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Serializes, compresses, writes and reads the chunks of one state: as pieces in keyed state or in
 * temporary {@link SpillFile}s or, if the state has no {@link PieceStore}, in {@link
 * RowBlockFile}s. It records the time and the bytes of each step in the state's metrics.
 */
final class DiskTier {
    private final @Nullable PieceStore store;
    private final Path folder;
    private final GpuOptions.Compression compression;
    private final StateMetrics metrics;
    private final TableFormat format = new TableFormat();

    DiskTier(
            @Nullable PieceStore store,
            Path folder,
            GpuOptions.Compression compression,
            StateMetrics metrics) {
        this.store = store;
        this.folder = folder;
        this.compression = compression;
        this.metrics = metrics;
    }

    /** Returns a tier that reads the pieces of another store, and has this one's metrics. */
    DiskTier over(PieceStore other) {
        return new DiskTier(other, folder, compression, metrics);
    }

    Path folder() {
        return folder;
    }

    GpuOptions.Compression compression() {
        return compression;
    }

    /** Whether chunks go to {@link RowBlockFile}s, and not to keyed state. */
    boolean usesRowBlocks() {
        return store == null;
    }

    /** Whether the calling thread can free memory by writing to keyed state. */
    boolean canStore() {
        return store != null && store.isTaskThread() && store.isOnDisk();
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

    /** Cuts one piece of a chunk into row blocks. Any thread may call this. */
    RowBlockFile.Blocks sealBlocks(HostTable chunk, Piece piece) {
        return StateMetrics.timed(
                metrics.compression, () -> RowBlockFile.seal(chunk, piece, compression));
    }

    /** Verifies, decompresses and deserializes a sealed piece. Any thread may call this. */
    HostTable open(PieceId id, ByteBuffer sealed) {
        return StateMetrics.timed(
                metrics.compression,
                () -> {
                    try {
                        return format.read(PieceFormat.open(id, sealed));
                    } catch (IOException | RuntimeException e) {
                        throw requireNonNull(store).cannotRead(id, e);
                    }
                });
    }

    /**
     * Returns a supplier of a piece in keyed state, which any thread may call while the state is
     * open. If the backend allows reads from other threads, the supplier does the read. Otherwise
     * this method does.
     */
    Supplier<ByteBuffer> get(PieceId id) {
        if (requireNonNull(store).getsOnAnyThread()) {
            return () -> read(id);
        }
        ByteBuffer sealed = read(id);
        return () -> sealed;
    }

    /**
     * Returns a supplier of the piece with this index, from the table's spill file if it has one
     * and otherwise from keyed state.
     */
    Supplier<ByteBuffer> get(TieredTable table, int piece) {
        SpillFile file = table.file();
        return file == null ? get(table.pieces().get(piece).id()) : () -> file.read(piece);
    }

    /** Moves a table's pieces from its spill file to keyed state. */
    void storeFromFile(TieredTable table) {
        store(table, piece -> get(table, piece).get().array());
    }

    private ByteBuffer read(PieceId id) {
        ByteBuffer sealed = StateMetrics.timed(metrics.disk, () -> requireNonNull(store).get(id));
        metrics.bytesFromDisk.inc(sealed.remaining());
        return sealed;
    }

    /** Writes a table's pieces to keyed state in order, each as soon as the function returns it. */
    void store(TieredTable table, IntFunction<byte[]> pieces) {
        long bytes = 0;
        for (int index = 0; index < table.pieces().size(); index++) {
            PieceId id = table.pieces().get(index).id();
            byte[] sealed = pieces.apply(index);
            StateMetrics.time(metrics.disk, () -> requireNonNull(store).put(id, sealed));
            metrics.bytesToDisk.inc(sealed.length);
            bytes += sealed.length;
        }
        table.stored(bytes);
    }

    /** Writes a table's pieces to a spill file. Any thread may call this. */
    void spill(TieredTable table, IntFunction<byte[]> pieces) {
        table.written(
                SpillFile.write(
                        folder,
                        table.pieces().size(),
                        piece -> ByteBuffer.wrap(pieces.apply(piece)),
                        metrics,
                        Tier.FILE));
    }

    /** Writes a table's row blocks to a file. Any thread may call this. */
    void spillBlocks(TieredTable table, RowType schema, IntFunction<RowBlockFile.Blocks> blocks) {
        table.written(new RowBlockFile(folder, table.pieces(), schema, blocks, metrics));
    }
}
