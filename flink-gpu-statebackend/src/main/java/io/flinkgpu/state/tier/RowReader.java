package io.flinkgpu.state.tier;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Reads rows of chunks in any tier, on their task's thread. Of pinned memory it takes just those
 * rows, and of the disk just their pieces. Chunks in memory come first, before others displace
 * them.
 */
@Internal
public final class RowReader implements Resource {
    /** The rows of the selections, in order. They may be on the heap. */
    public record Part(List<Selection> selections, GpuTable rows) implements Resource {
        @Override
        public void close() {
            rows.close();
        }
    }

    /** What is done for a reader's chunks that are not on the device. */
    public enum Afterwards {
        /** Nothing, since the rows are read for the last time. */
        LEAVE,
        /** One that is much in demand moves up. */
        PROMOTE
    }

    /** What the caller wants of a load, which is the whole chunk if that is to be kept. */
    private record Planned(List<Selection> wanted, DiskReader.Load load) {}

    private final Placement placement;
    private final Afterwards afterwards;
    private final Iterator<Selection> unsorted;
    private final Deque<Planned> onDisk = new ArrayDeque<>();
    private long lastLoadBytes;
    private @Nullable DiskReader disk;

    public RowReader(Placement placement, List<Selection> selections, Afterwards afterwards) {
        this.placement = placement;
        this.afterwards = afterwards;
        this.unsorted = selections.iterator();
    }

    /** The next rows, for the caller to close; or null after the last. */
    public @Nullable Part next() {
        Helpers.checkNotInterrupted();
        while (unsorted.hasNext()) {
            Selection selection = unsorted.next();
            try (Copy copy = selection.table().use()) {
                if (copy != null) {
                    return new Part(List.of(selection), fromMemory(selection, copy.image()));
                }
            }
            plan(selection);
        }
        if (onDisk.isEmpty()) {
            return null;
        } else if (disk == null) {
            disk = new DiskReader(placement, onDisk.stream().map(Planned::load).toList());
        }
        Planned planned = onDisk.remove();
        Image image = disk.next();
        if (planned.load().keep()) {
            return new Part(planned.wanted(), readAndKeep(planned.wanted().get(0), image));
        }
        try (image) {
            return new Part(planned.wanted(), image.table().retain());
        }
    }

    private GpuTable fromMemory(Selection selection, Image image) {
        if (image.isOnDevice()) {
            return read(selection, image);
        }
        boolean keep = isPromoted(selection, selection.table().bytes());
        // A copy of the whole costs less than picking out a good part of it.
        Optional<Image> uploaded =
                keep || selection.rows().cardinality() >= selection.table().rows() / 4
                        ? placement.toDevice(image)
                        : Optional.empty();
        if (uploaded.isEmpty()) {
            return image.table().toHost().gather(selection.indexes());
        } else if (keep) {
            return readAndKeep(selection, uploaded.get());
        }
        try (Image passing = uploaded.get()) {
            return read(selection, passing);
        }
    }

    private void plan(Selection selection) {
        long bytes = selection.pieceBytes();
        Planned last = onDisk.peekLast();
        if (isPromoted(selection, bytes)) {
            onDisk.add(
                    new Planned(
                            List.of(selection),
                            new DiskReader.Load(List.of(Selection.all(selection.table())), true)));
        } else if (last != null
                && !last.load().keep()
                && lastLoadBytes + bytes <= placement.tiers().bounceBuffers().payload()) {
            last.wanted().add(selection);
            lastLoadBytes += bytes;
        } else {
            List<Selection> shared = new ArrayList<>(List.of(selection));
            onDisk.add(new Planned(shared, new DiskReader.Load(shared, false)));
            lastLoadBytes = bytes;
        }
    }

    private boolean isPromoted(Selection selection, long pieceBytes) {
        Tiers tiers = placement.tiers();
        return afterwards == Afterwards.PROMOTE
                && selection.table().bytes()
                        <= Math.max(tiers.device().limit(), tiers.host().limit())
                && selection
                        .table()
                        .earnsReturn(selection.rows().cardinality(), pieceBytes, tiers.device());
    }

    /** Takes over the image. */
    private GpuTable readAndKeep(Selection selection, Image image) {
        GpuTable rows;
        try {
            rows = read(selection, image);
        } catch (RuntimeException | Error e) {
            image.close();
            throw e;
        }
        try (rows) {
            placement.keep(selection.table(), image);
            return rows.retain();
        }
    }

    private GpuTable read(Selection selection, Image image) {
        return selection.isAll()
                ? image.table().retain()
                : placement.engine().gather(image.table(), selection.indexes());
    }

    @Override
    public void close() {
        if (disk != null) {
            disk.close();
        }
    }
}
