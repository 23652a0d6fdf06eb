package io.flinkgpu.state.tier;

import io.flinkgpu.core.kernel.ImageWriter;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.Piece;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.flink.util.concurrent.FutureUtils;

/**
 * Reads rows from disk to the device, in loads of at most one bounce buffer. The loads are
 * pipelined on the {@link StateHelperPool} threads: while some read and decompress the pieces of
 * one load, others assemble the previous load in a bounce buffer and copy it to the device.
 *
 * <p>A {@link RowReader} creates and closes it on its own thread.
 */
final class DiskReader implements Resource {
    /**
     * A load smaller than a bounce buffer divided by this number is not worth a copy to the device.
     * It stays on the heap, where the caller concatenates it with other rows.
     */
    private static final int MIN_COPY_DIVISOR = 32;

    /**
     * Waking a helper thread costs about as much as reading a piece, so pieces are handed over in
     * batches of this size.
     */
    private static final int BATCH_BYTES = 1 << 20;

    /**
     * Selections whose rows are read into one table. With {@code keep}, the table goes to the
     * device however small it is.
     */
    record Load(List<ChunkSelection> selections, boolean keep) {}

    /** Work for a helper thread, and the estimated bytes that it reads. */
    private record Read(Supplier<HostTable> rows, long bytes) {}

    private record Opened(List<HostTable> parts, TableImage layout, boolean keep) {}

    private record Filling(ChunkImage image, CompletableFuture<Void> filled) {}

    private final ChunkPlacement placement;
    private final StateHelperPool helpers;
    private final Iterator<Load> loads;
    private final boolean usesDevice;
    private final Deque<CompletableFuture<Opened>> opening = new ArrayDeque<>();
    private final Deque<Filling> filling = new ArrayDeque<>();

    /** Without {@code usesDevice}, all loads stay on the heap. */
    DiskReader(ChunkPlacement placement, List<Load> loads, boolean usesDevice) {
        this.usesDevice = usesDevice;
        this.placement = placement;
        this.helpers = placement.tiers().helpers();
        this.loads = loads.iterator();
    }

    /**
     * Returns the next load, which the caller closes. It is on the heap if it is small, or if the
     * device has no room.
     */
    ChunkImage next() {
        while (filling.size() < 2 && (loads.hasNext() || !opening.isEmpty())) {
            while (opening.size() < 2 && loads.hasNext()) {
                opening.add(fetch(loads.next()));
            }
            filling.add(fill(StateHelperPool.await(opening.remove())));
        }
        StateHelperPool.await(filling.element().filled());
        return filling.remove().image();
    }

    private CompletableFuture<Opened> fetch(Load load) {
        List<CompletableFuture<List<HostTable>>> batches = new ArrayList<>();
        List<Supplier<HostTable>> batch = new ArrayList<>();
        long bytes = 0;
        for (ChunkSelection selection : load.selections()) {
            RowBlockFile blocks = selection.table().blocks();
            for (Read read :
                    blocks == null ? pieceReads(selection) : blockReads(selection, blocks)) {
                batch.add(read.rows());
                bytes += read.bytes();
                if (bytes >= BATCH_BYTES) {
                    batches.add(handOver(batch));
                    bytes = 0;
                }
            }
        }
        batches.add(handOver(batch));
        return StateHelperPool.all(batches)
                .thenApply(
                        done ->
                                batches.stream()
                                        .map(CompletableFuture::join)
                                        .flatMap(List::stream)
                                        .toList())
                .thenApply(parts -> new Opened(parts, TableImage.of(parts), load.keep()));
    }

    private List<Read> pieceReads(ChunkSelection selection) {
        DiskTier disk = placement.disk();
        List<Read> reads = new ArrayList<>();
        for (int index : selection.touchedPieces()) {
            Piece piece = selection.table().pieces().get(index);
            BitSet wanted = selection.rows().get(piece.first(), piece.end());
            Supplier<ByteBuffer> sealed = disk.get(selection.table(), index);
            reads.add(
                    new Read(
                            () -> disk.open(piece.id(), sealed.get()).filter(wanted),
                            piece.bytes()));
        }
        return reads;
    }

    /** Divides the selected rows into reads of about one batch each. */
    private static List<Read> blockReads(ChunkSelection selection, RowBlockFile blocks) {
        int[] rows = selection.indexes();
        long rowBytes = Math.max(1, selection.diskBytes() / rows.length);
        int step = (int) Math.max(1, BATCH_BYTES / rowBytes);
        List<Read> reads = new ArrayList<>();
        for (int from = 0; from < rows.length; from += step) {
            int[] wanted = Arrays.copyOfRange(rows, from, Math.min(from + step, rows.length));
            // Rounded up, so that a full step is a batch by itself.
            reads.add(new Read(() -> blocks.read(wanted), (wanted.length + 1) * rowBytes));
        }
        return reads;
    }

    /** Submits a batch of reads to the helper threads, and clears the list. */
    private CompletableFuture<List<HostTable>> handOver(List<Supplier<HostTable>> batch) {
        List<Supplier<HostTable>> pieces = List.copyOf(batch);
        batch.clear();
        return helpers.supply(() -> pieces.stream().map(Supplier::get).toList());
    }

    private Filling fill(Opened load) {
        TableImage layout = load.layout();
        BounceBuffers buffers = placement.tiers().bounceBuffers();
        // Allocate on the device first, since making room there may need a bounce buffer too.
        ChunkImage image =
                load.keep() || (usesDevice && layout.size() >= buffers.size() / MIN_COPY_DIVISOR)
                        ? placement.allocate(layout).orElse(null)
                        : null;
        if (image == null) {
            return new Filling(
                    ChunkImage.of(placement.engine().device(), HostTable.concatenate(load.parts())),
                    FutureUtils.completedVoidFuture());
        }
        Scope lent = new Scope();
        try {
            HostBuffer buffer =
                    lent.own(buffers.borrow(layout.size(), placement.metrics().bufferWait))
                            .buffer();
            return new Filling(
                    image,
                    helpers.supply(() -> ImageWriter.steps(layout, load.parts(), buffer.bytes()))
                            .thenCompose(helpers::runAll)
                            .thenRun(() -> placement.upload(image, buffer.address()))
                            .whenComplete((done, failure) -> lent.close()));
        } catch (RuntimeException | Error e) {
            lent.close();
            image.close();
            throw e;
        }
    }

    @Override
    public void close() {
        opening.forEach(StateHelperPool::awaitEnd);
        for (Filling load : filling) {
            StateHelperPool.awaitEnd(load.filled());
            load.image().close();
        }
        filling.clear();
    }
}
