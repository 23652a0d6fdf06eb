package io.flinkgpu.state.table;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.store.TimeRange;
import io.flinkgpu.state.tier.StateContext;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.state.KeyGroupRange;

/** Partial results, which are merged at any moment and are read once, when their time has come. */
@Internal
public final class MergingState extends ChunkedState {
    /** Less is never regrouped. */
    private static final int MIN_REGROUPED_CHUNKS = 4;

    private long bytesAfterRegrouping;

    private MergingState(TableStateSpec spec, StateContext context) throws Exception {
        super(spec, context, TableStateSpec.TIME);
    }

    public static MergingState open(TableStateSpec spec, StateContext context) throws Exception {
        MergingState state = restored(new MergingState(spec, context));
        state.bytesAfterRegrouping = state.bytes();
        return state;
    }

    @Override
    GpuTable merge(GpuTable rows) {
        return MergingScan.merge(chunks, rows);
    }

    /** Large chunks repeat one another's keys too, so all are merged whenever they have doubled. */
    @Override
    void compact() {
        super.compact();
        long bytes = bytes();
        bytesAfterRegrouping = Math.min(bytesAfterRegrouping, bytes);
        if (bytes
                >= Math.max(MIN_REGROUPED_CHUNKS * chunks.chunkBytes(), 2 * bytesAfterRegrouping)) {
            regroup(true);
        }
    }

    /**
     * Removes the rows up to and including this time. The consumer borrows them fully merged, in
     * tables of a bounded size. No table has an earlier time than one before it.
     */
    public void removeThrough(long time, Consumer<GpuTable> consumer) {
        Region due = new Region(new TimeRange(Long.MIN_VALUE, time), chunks.store().keyGroups());
        if (wouldBeReadOften(due)) {
            regroup(false);
        }
        new MergingScan(chunks, chunks.all(), consumer).run(due);
        chunks.horizon().advance(time);
        compaction.run();
    }

    /**
     * Whether a large region's pieces each span its times, so that every step would read them all.
     */
    private boolean wouldBeReadOften(Region due) {
        List<Chunk> all = chunks.all();
        long bytes = due.pieceBytes(chunks, all);
        if (bytes <= 4 * MergingScan.stepBytes(chunks)) {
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

    /**
     * Merges all chunks, a few key groups at a time. The new ones hold long runs of a key group, so
     * each of their pieces spans little time.
     *
     * @param onlyToShrink whether to stop at key groups that keep three quarters of their size
     */
    private void regroup(boolean onlyToShrink) {
        List<Chunk> old = chunks.all();
        KeyGroupRange groups = chunks.store().keyGroups();
        long steps = 2 * bytes() / MergingScan.stepBytes(chunks) + 1;
        int width = (int) Math.max(1, groups.getNumberOfKeyGroups() / steps);
        for (int first = groups.getStartKeyGroup();
                first <= groups.getEndKeyGroup();
                first += width) {
            Region region =
                    new Region(
                            TimeRange.ALL,
                            KeyGroupRange.of(
                                    first, Math.min(first + width - 1, groups.getEndKeyGroup())));
            long before = region.pieceBytes(chunks, old);
            long others = bytes();
            new MergingScan(chunks, old, chunks::add).run(region);
            long after = bytes() - others;
            old.forEach(
                    chunk ->
                            chunk.removePieces(
                                    piece -> region.groups().contains(piece.id().keyGroup())));
            if (onlyToShrink && after > before - before / 4) {
                break;
            }
        }
        compaction.run();
        bytesAfterRegrouping = bytes();
    }

    private long bytes() {
        return chunks.all().stream().mapToLong(Chunk::remainingBytes).sum();
    }
}
