package io.flinkgpu.state.tier;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.Piece;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import org.apache.flink.annotation.Internal;

/**
 * Writes chunks to disk. A chunk on the device is first copied to a bounce buffer. The {@link
 * StateHelperPool} threads serialize and compress ("seal") its pieces, while the calling thread
 * writes those that are finished.
 */
@Internal
public final class DiskWriter {
    private DiskWriter() {}

    /**
     * Writes tables to keyed state, which must not hold them yet. Call it on their task's thread.
     * Each table is copied and sealed while the previous one is written.
     */
    public static void store(List<TieredTable> tables) {
        Deque<Sealing<byte[]>> begun = new ArrayDeque<>();
        try {
            for (TieredTable table : tables) {
                StateHelperPool.checkNotInterrupted();
                ResidentCopy copy = table.retain();
                if (copy == null) {
                    table.placement().disk().storeFromFile(table);
                } else {
                    begun.add(
                            new Sealing<>(
                                    table, copy.image(), copy, table.placement().disk()::seal));
                    storeAllBut(1, begun);
                }
            }
            storeAllBut(0, begun);
        } finally {
            begun.forEach(Sealing::close);
        }
    }

    private static void storeAllBut(int newest, Deque<Sealing<byte[]>> begun) {
        while (begun.size() > newest) {
            try (Sealing<byte[]> oldest = begun.remove()) {
                oldest.table.placement().disk().store(oldest.table, oldest::piece);
            }
        }
    }

    /**
     * Writes a table to disk unless it is there already, so that its image can be freed. Any thread
     * may call this.
     */
    static void spill(TieredTable table, ChunkImage image) {
        if (!table.needsWriting()) {
            return;
        }
        DiskTier disk = table.placement().disk();
        if (disk.usesRowBlocks()) {
            try (Sealing<RowBlockFile.Blocks> sealing =
                    new Sealing<>(table, image, () -> {}, disk::sealBlocks)) {
                disk.spillBlocks(table, image.layout().schema(), sealing::piece);
            }
            return;
        }
        try (Sealing<byte[]> sealing = new Sealing<>(table, image, () -> {}, disk::seal)) {
            if (disk.canStore()) {
                disk.store(table, sealing::piece);
            } else {
                disk.spill(table, sealing::piece);
            }
        }
    }

    /** The pieces of one table while the helper threads seal them. */
    private static final class Sealing<T> implements Resource {
        private final TieredTable table;
        private final List<CompletableFuture<T>> pieces = new ArrayList<>();
        private final CompletableFuture<Void> finished;

        /**
         * Starts sealing. It closes {@code source}, which keeps the image alive, when that has
         * ended.
         */
        Sealing(
                TieredTable table,
                ChunkImage image,
                Resource source,
                BiFunction<HostTable, Piece, T> seal) {
            this.table = table;
            ChunkPlacement placement = table.placement();
            Scope reading = new Scope();
            reading.own(source);
            try {
                HostTable rows =
                        image.isOnDevice() ? bounce(image, reading) : image.table().toHost();
                for (Piece piece : table.pieces()) {
                    pieces.add(placement.tiers().helpers().supply(() -> seal.apply(rows, piece)));
                }
            } catch (RuntimeException | Error e) {
                StateHelperPool.awaitEnd(StateHelperPool.all(pieces));
                reading.close();
                throw e;
            }
            finished = StateHelperPool.all(pieces).whenComplete((done, failure) -> reading.close());
        }

        private HostTable bounce(ChunkImage image, Scope reading) {
            ChunkPlacement placement = table.placement();
            HostBuffer buffer =
                    reading.own(
                                    placement
                                            .tiers()
                                            .bounceBuffers()
                                            .borrow(
                                                    image.layout().size(),
                                                    placement.metrics().bufferWait))
                            .buffer();
            placement.download(image, buffer.address());
            return image.layout().view(buffer.bytes());
        }

        T piece(int index) {
            return StateHelperPool.await(pieces.get(index));
        }

        @Override
        public void close() {
            StateHelperPool.awaitEnd(finished);
        }
    }
}
