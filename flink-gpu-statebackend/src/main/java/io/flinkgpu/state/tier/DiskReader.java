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
import java.util.BitSet;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.flink.util.concurrent.FutureUtils;

/**
 * Brings rows from disk to the device, a load of at most one bounce buffer at a time. The helpers
 * get and open the pieces of one load, while they join the load before in a bounce buffer and copy
 * it.
 */
final class DiskReader implements Resource {
    /** Less is not worth a copy of its own: the caller joins it with other rows on the heap. */
    private static final int MIN_COPIED_SHARE = 32;

    /** Waking a helper costs about as much as getting a piece, so pieces go to them in batches. */
    private static final int BATCH_BYTES = 1 << 20;

    /** The selections' rows make one table. {@code keep} asks for the device at any size. */
    record Load(List<Selection> selections, boolean keep) {}

    private record Opened(List<HostTable> parts, TableImage layout, boolean keep) {}

    private record Filling(Image image, CompletableFuture<Void> filled) {}

    private final Placement placement;
    private final Helpers helpers;
    private final Iterator<Load> loads;
    private final Deque<CompletableFuture<Opened>> opening = new ArrayDeque<>();
    private final Deque<Filling> filling = new ArrayDeque<>();

    DiskReader(Placement placement, List<Load> loads) {
        this.placement = placement;
        this.helpers = placement.tiers().helpers();
        this.loads = loads.iterator();
    }

    /** The next load, for the caller to close. It is on the heap if the device has no room. */
    Image next() {
        while (filling.size() < 2 && (loads.hasNext() || !opening.isEmpty())) {
            while (opening.size() < 2 && loads.hasNext()) {
                opening.add(fetch(loads.next()));
            }
            filling.add(fill(Helpers.await(opening.remove())));
        }
        Helpers.await(filling.element().filled());
        return filling.remove().image();
    }

    private CompletableFuture<Opened> fetch(Load load) {
        Disk disk = placement.disk();
        List<CompletableFuture<List<HostTable>>> batches = new ArrayList<>();
        List<Supplier<HostTable>> batch = new ArrayList<>();
        long bytes = 0;
        for (Selection selection : load.selections()) {
            List<Piece> pieces = selection.table().pieces();
            for (int index = 0; index < pieces.size(); index++) {
                Piece piece = pieces.get(index);
                if (selection.touches(piece)) {
                    BitSet wanted = selection.rows().get(piece.first(), piece.end());
                    Supplier<ByteBuffer> sealed = disk.get(selection.table(), index);
                    batch.add(() -> disk.open(piece.id(), sealed.get()).only(wanted));
                    bytes += piece.bytes();
                }
                if (bytes >= BATCH_BYTES) {
                    batches.add(handOver(batch));
                    bytes = 0;
                }
            }
        }
        batches.add(handOver(batch));
        return Helpers.all(batches)
                .thenApply(
                        done ->
                                batches.stream()
                                        .map(CompletableFuture::join)
                                        .flatMap(List::stream)
                                        .toList())
                .thenApply(parts -> new Opened(parts, TableImage.of(parts), load.keep()));
    }

    /** Leaves the batch empty. */
    private CompletableFuture<List<HostTable>> handOver(List<Supplier<HostTable>> batch) {
        List<Supplier<HostTable>> pieces = List.copyOf(batch);
        batch.clear();
        return helpers.supply(() -> pieces.stream().map(Supplier::get).toList());
    }

    private Filling fill(Opened load) {
        TableImage layout = load.layout();
        BounceBuffers buffers = placement.tiers().bounceBuffers();
        // The device memory comes first: making room for it may need a bounce buffer too.
        Image image =
                load.keep() || layout.size() >= buffers.size() / MIN_COPIED_SHARE
                        ? placement.allocate(layout).orElse(null)
                        : null;
        if (image == null) {
            return new Filling(
                    Image.of(placement.engine().device(), HostTable.concatenate(load.parts())),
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
        opening.forEach(Helpers::awaitEnd);
        for (Filling load : filling) {
            Helpers.awaitEnd(load.filled());
            load.image().close();
        }
        filling.clear();
    }
}
