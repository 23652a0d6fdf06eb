package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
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
    /** A chunk cannot be spilled while it is read, and the rows of so many fit an index. */
    private static final int MOST_CHUNKS_AT_ONCE = 256;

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
    private final Deque<Selection> unsorted;
    private final Deque<Planned> onDisk = new ArrayDeque<>();
    private long lastLoadBytes;
    private @Nullable DiskReader disk;

    public RowReader(Placement placement, List<Selection> selections, Afterwards afterwards) {
        this.placement = placement;
        this.afterwards = afterwards;
        this.unsorted = new ArrayDeque<>(selections);
    }

    /** The next rows, for the caller to close; or null after the last. */
    public @Nullable Part next() {
        Helpers.checkNotInterrupted();
        Part inMemory = nextInMemory();
        if (inMemory != null) {
            return inMemory;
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

    /**
     * Of one chunk in pinned memory, or of a run of chunks on the device, which take one gather. It
     * plans those on disk that it meets.
     */
    private @Nullable Part nextInMemory() {
        List<Selection> run = new ArrayList<>();
        List<GpuTable> tables = new ArrayList<>();
        try (Scope held = new Scope()) {
            for (long bytes = 0;
                    !unsorted.isEmpty()
                            && run.size() < MOST_CHUNKS_AT_ONCE
                            && bytes < placement.tiers().bounceBuffers().payload();
                    unsorted.remove()) {
                Selection selection = unsorted.element();
                Copy copy = selection.table().use();
                if (copy == null) {
                    plan(selection);
                } else if (held.own(copy).image().isOnDevice()) {
                    run.add(selection);
                    tables.add(copy.image().table());
                    bytes += selection.bytes();
                } else if (run.isEmpty()) {
                    return new Part(
                            List.of(unsorted.remove()), fromPinned(selection, copy.image()));
                } else {
                    break;
                }
            }
            return run.isEmpty() ? null : new Part(run, read(run, tables));
        }
    }

    private GpuTable fromPinned(Selection selection, Image image) {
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
        return read(List.of(selection), List.of(image.table()));
    }

    private GpuTable read(List<Selection> selections, List<GpuTable> tables) {
        if (selections.size() == 1 && selections.get(0).isAll()) {
            return tables.get(0).retain();
        }
        int[] indexes =
                new int
                        [selections.stream()
                                .mapToInt(selection -> selection.rows().cardinality())
                                .sum()];
        int next = 0;
        int start = 0;
        for (Selection selection : selections) {
            next = Indexes.write(selection.rows(), start, indexes, next);
            start += selection.table().rows();
        }
        return placement.engine().gather(tables, indexes);
    }

    @Override
    public void close() {
        if (disk != null) {
            disk.close();
        }
    }
}
