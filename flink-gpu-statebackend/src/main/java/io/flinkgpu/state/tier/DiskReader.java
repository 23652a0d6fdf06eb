package io.flinkgpu.state.tier;

import io.flinkgpu.core.kernel.ImageWriter;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.Piece;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.util.concurrent.FutureUtils;

/**
 * Brings rows from disk to the device, a load of at most one bounce buffer at a time. The task's
 * thread gets the pieces, and the helpers open each as it comes. They then join the load in a
 * bounce buffer and copy it, while the task's thread gets the next load's pieces.
 */
final class DiskReader implements Resource {
    /** Less is not worth a copy of its own: the caller joins it with other rows on the heap. */
    private static final int MIN_COPIED_SHARE = 32;

    /** The selections' rows make one table. {@code keep} asks for the device at any size. */
    record Load(List<Selection> selections, boolean keep) {}

    private record Begun(Image image, CompletableFuture<Void> filled) {}

    private final Placement placement;
    private final Iterator<Load> loads;
    private final Deque<Begun> begun = new ArrayDeque<>();

    DiskReader(Placement placement, List<Load> loads) {
        this.placement = placement;
        this.loads = loads.iterator();
    }

    /** The next load, for the caller to close. It is on the heap if the device has no room. */
    Image next() {
        while (begun.size() < 2 && loads.hasNext()) {
            begun.add(begin(loads.next()));
        }
        Helpers.await(begun.element().filled());
        return begun.remove().image();
    }

    private Begun begin(Load load) {
        List<HostTable> parts = fetch(load.selections());
        TableImage layout = TableImage.of(parts);
        BounceBuffers buffers = placement.tiers().bounceBuffers();
        // The device memory comes first: making room for it may need a bounce buffer too.
        Image image =
                load.keep() || layout.size() >= buffers.size() / MIN_COPIED_SHARE
                        ? placement.allocate(layout).orElse(null)
                        : null;
        if (image == null) {
            return new Begun(
                    Image.of(placement.engine().device(), HostTable.concatenate(parts)),
                    FutureUtils.completedVoidFuture());
        }
        Scope lent = new Scope();
        try {
            HostBuffer buffer =
                    lent.own(buffers.borrow(layout.size(), placement.metrics().bufferWait))
                            .buffer();
            return new Begun(
                    image,
                    placement
                            .tiers()
                            .helpers()
                            .runAll(ImageWriter.steps(layout, parts, buffer.bytes()))
                            .thenRun(() -> placement.upload(image, buffer.address()))
                            .whenComplete((done, failure) -> lent.close()));
        } catch (RuntimeException | Error e) {
            lent.close();
            image.close();
            throw e;
        }
    }

    private List<HostTable> fetch(List<Selection> selections) {
        Disk disk = placement.disk();
        List<CompletableFuture<HostTable>> parts = new ArrayList<>();
        for (Selection selection : selections) {
            List<Piece> pieces = selection.table().pieces();
            for (int index = 0; index < pieces.size(); index++) {
                Piece piece = pieces.get(index);
                BitSet wanted = selection.rows().get(piece.first(), piece.end());
                if (!wanted.isEmpty()) {
                    byte[] sealed = disk.get(selection.table(), index);
                    parts.add(
                            placement
                                    .tiers()
                                    .helpers()
                                    .supply(() -> only(wanted, disk.open(piece.id(), sealed))));
                }
            }
        }
        return parts.stream().map(Helpers::await).toList();
    }

    private static HostTable only(BitSet wanted, HostTable rows) {
        return wanted.cardinality() == rows.rowCount()
                ? rows
                : rows.gather(wanted.stream().toArray());
    }

    @Override
    public void close() {
        for (Begun load : begun) {
            Helpers.awaitEnd(load.filled());
            load.image().close();
        }
        begun.clear();
    }
}
