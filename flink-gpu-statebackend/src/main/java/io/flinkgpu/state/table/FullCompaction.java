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
 * Rewrites all chunks of a {@link MergingState}, a few key groups at a time, when they have doubled
 * in size or when too much is read in vain. The new chunks hold many rows of each key group, sorted
 * by time, so each of their pieces spans a short time.
 */
final class FullCompaction {
    /** A state smaller than this many full chunks is never merged as a whole. */
    private static final int MIN_MERGED_CHUNKS = 4;

    private final ChunkSet chunks;
    private final StateMerger merger;
    private final Compaction compaction;
    private long bytesAfterMerging = Long.MAX_VALUE;

    /** The bytes that removals have read but not needed since the last sort. */
    private long wastedBytes;

    FullCompaction(ChunkSet chunks, StateMerger merger, Compaction compaction) {
        this.merger = merger;
        this.chunks = chunks;
        this.compaction = compaction;
    }

    /**
     * Merges all chunks if the state has doubled since the last merge, since large chunks also
     * repeat one another's keys. It stops early when a range of key groups shrinks by less than a
     * quarter.
     */
    void mergeIfDoubled() {
        long bytes = bytes();
        bytesAfterMerging = Math.min(bytesAfterMerging, bytes);
        if (bytes < MIN_MERGED_CHUNKS * chunks.sizes().chunk() || bytes / 2 < bytesAfterMerging) {
            return;
        }
        List<StateChunk> old = chunks.all();
        for (StateRegion region : keyGroupRegions()) {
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

    /**
     * Sorts the state by time if removals read too much in vain. When rows arrive out of order,
     * each piece spans many times, and would be read again for each of them.
     */
    void sortIfScattered(StateRegion due) {
        if (wastedBytes <= 2 * bytes() && !wouldBeReadOften(due)) {
            return;
        }
        List<StateChunk> old = chunks.all();
        for (StateRegion region : keyGroupRegions()) {
            // Rewrite one step at a time, since merging more than a step takes several passes.
            List<StateChunk> run = new ArrayList<>();
            long bytes = 0;
            for (StateChunk chunk : old) {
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

    /** Implements {@link MergingState#rewrite}. */
    void rewriteAll(UnaryOperator<GpuTable> function) {
        List<StateChunk> old = chunks.all();
        for (StateRegion region : keyGroupRegions()) {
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

    /** Records that a removal has read {@code pieceBytes} to get {@code usefulBytes} of rows. */
    void noteRead(long pieceBytes, long usefulBytes) {
        // Even a sorted run wastes part of a piece at each end of the range that is due.
        long runs = chunks.keyGroups().getNumberOfKeyGroups() + bytes() / chunks.sizes().step();
        wastedBytes += Math.max(0, pieceBytes - usefulBytes - 2 * runs * chunks.sizes().piece());
    }

    /** Whether the steps of one large removal would each read most of its pieces. */
    private boolean wouldBeReadOften(StateRegion due) {
        List<StateChunk> all = chunks.all();
        long bytes = due.pieceBytes(chunks, all);
        if (bytes <= 4 * chunks.sizes().step()) {
            return false;
        }
        TimeRange times =
                all.stream()
                        .map(StateChunk::times)
                        .reduce(TimeRange.EMPTY, TimeRange::union)
                        .intersection(due.times());
        return times.first() < times.last()
                && due.during(times.first(), times.middle()).pieceBytes(chunks, all)
                                + due.during(times.middle() + 1, times.last())
                                        .pieceBytes(chunks, all)
                        > bytes + bytes / 2;
    }

    /** Divides the state into regions of about half a step each, but of at least one key group. */
    private List<StateRegion> keyGroupRegions() {
        KeyGroupRange groups = chunks.keyGroups();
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
                                new StateRegion(
                                        TimeRange.ALL,
                                        KeyGroupRange.of(
                                                first,
                                                Math.min(
                                                        first + width - 1,
                                                        groups.getEndKeyGroup()))))
                .toList();
    }

    private void rewrite(StateRegion region, List<StateChunk> old) {
        rewrite(region, old, chunks::add);
    }

    private void rewrite(StateRegion region, List<StateChunk> old, Consumer<GpuTable> adder) {
        new MergingScan(chunks, merger, old, adder).run(region);
        old.forEach(
                chunk ->
                        chunk.removePieces(
                                piece -> region.groups().contains(piece.id().keyGroup())));
    }

    private long bytes() {
        return chunks.all().stream().mapToLong(StateChunk::remainingBytes).sum();
    }
}
