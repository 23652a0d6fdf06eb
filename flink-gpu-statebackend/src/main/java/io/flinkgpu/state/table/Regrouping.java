package io.flinkgpu.state.table;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.store.TimeRange;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.flink.runtime.state.KeyGroupRange;

/**
 * Rewrites all chunks of a {@link MergingState}, a few key groups at a time, when that pays. The
 * new chunks hold long runs of a key group, so each of their pieces spans little time.
 */
final class Regrouping {
    /** Less is never merged as a whole. */
    private static final int MIN_MERGED_CHUNKS = 4;

    private final Chunks chunks;
    private final Merger merger;
    private final Compaction compaction;
    private long bytesAfterMerging = Long.MAX_VALUE;

    /** What removals have read in vain since the last sort. */
    private long wastedBytes;

    Regrouping(Chunks chunks, Merger merger, Compaction compaction) {
        this.merger = merger;
        this.chunks = chunks;
        this.compaction = compaction;
    }

    /**
     * Large chunks repeat one another's keys too, so all are merged whenever they have doubled.
     * That stops at key groups that keep three quarters of their size.
     */
    void mergeIfDoubled() {
        long bytes = bytes();
        bytesAfterMerging = Math.min(bytesAfterMerging, bytes);
        if (bytes < MIN_MERGED_CHUNKS * chunks.sizes().chunk() || bytes / 2 < bytesAfterMerging) {
            return;
        }
        List<Chunk> old = chunks.all();
        for (Region region : fewGroupsEach()) {
            long before = region.pieceBytes(chunks, old);
            long total = bytes();
            rewrite(region, old);
            if (total - bytes() < before / 4) {
                break;
            }
        }
        compaction.run();
        bytesAfterMerging = bytes();
    }

    /** Where rows come out of order, every piece spans many times, and would be read for each. */
    void sortIfScattered(Region due) {
        if (wastedBytes <= 2 * bytes() && !wouldBeReadOften(due)) {
            return;
        }
        List<Chunk> old = chunks.all();
        for (Region region : fewGroupsEach()) {
            // A step at a time, since merging more than that takes several passes itself.
            List<Chunk> run = new ArrayList<>();
            long bytes = 0;
            for (Chunk chunk : old) {
                long size = region.pieceBytes(chunks, List.of(chunk));
                if (bytes + size > chunks.sizes().step()) {
                    rewrite(region, run);
                    run.clear();
                    bytes = 0;
                }
                run.add(chunk);
                bytes += size;
            }
            rewrite(region, run);
        }
        compaction.run();
        wastedBytes = 0;
    }

    /** See {@link MergingState#rewrite}. */
    void rewriteAll(UnaryOperator<GpuTable> function) {
        List<Chunk> old = chunks.all();
        for (Region region : fewGroupsEach()) {
            rewrite(
                    region,
                    old,
                    rows -> {
                        try (GpuTable replacement = function.apply(rows)) {
                            chunks.add(replacement);
                        }
                    });
        }
    }

    /** Notes that a removal has read so many bytes of pieces, for so many of rows. */
    void noteRead(long pieceBytes, long usefulBytes) {
        // Even a sorted run has a piece at each end of the time that is due.
        long runs =
                chunks.store().keyGroups().getNumberOfKeyGroups() + bytes() / chunks.sizes().step();
        wastedBytes += Math.max(0, pieceBytes - usefulBytes - 2 * runs * chunks.sizes().piece());
    }

    /** Whether the steps of one large removal would each read most of its pieces. */
    private boolean wouldBeReadOften(Region due) {
        List<Chunk> all = chunks.all();
        long bytes = due.pieceBytes(chunks, all);
        if (bytes <= 4 * chunks.sizes().step()) {
            return false;
        }
        TimeRange times =
                all.stream()
                        .map(Chunk::times)
                        .reduce(TimeRange.EMPTY, TimeRange::union)
                        .intersection(due.times());
        return times.first() < times.last()
                && due.during(times.first(), times.middle()).pieceBytes(chunks, all)
                                + due.during(times.middle() + 1, times.last())
                                        .pieceBytes(chunks, all)
                        > bytes + bytes / 2;
    }

    /** All rows, in regions of about half a step or of one key group. */
    private List<Region> fewGroupsEach() {
        KeyGroupRange groups = chunks.store().keyGroups();
        int width =
                (int)
                        Math.max(
                                1,
                                groups.getNumberOfKeyGroups()
                                        / (2 * bytes() / chunks.sizes().step() + 1));
        return IntStream.iterate(
                        groups.getStartKeyGroup(), groups::contains, first -> first + width)
                .mapToObj(
                        first ->
                                new Region(
                                        TimeRange.ALL,
                                        KeyGroupRange.of(
                                                first,
                                                Math.min(
                                                        first + width - 1,
                                                        groups.getEndKeyGroup()))))
                .toList();
    }

    private void rewrite(Region region, List<Chunk> old) {
        rewrite(region, old, chunks::add);
    }

    private void rewrite(Region region, List<Chunk> old, Consumer<GpuTable> adder) {
        new MergingScan(chunks, merger, old, adder).run(region);
        old.forEach(
                chunk ->
                        chunk.removePieces(
                                piece -> region.groups().contains(piece.id().keyGroup())));
    }

    private long bytes() {
        return chunks.all().stream().mapToLong(Chunk::remainingBytes).sum();
    }
}
