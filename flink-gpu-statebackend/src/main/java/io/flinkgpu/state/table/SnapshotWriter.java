package io.flinkgpu.state.table;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.store.StateHeader;
import io.flinkgpu.state.tier.DiskWriter;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.TieredTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Writes a state's chunks to keyed state, of which they are a write-back cache. It runs on the
 * task's thread, between batches and at each checkpoint.
 */
final class SnapshotWriter {
    private final ChunkSet chunks;
    private final PieceStore store;

    /** The most bytes of new chunks that may be left for a checkpoint to write. */
    private final long writeBehindBytes;

    SnapshotWriter(ChunkSet chunks, StateContext context) {
        this.chunks = chunks;
        this.store = chunks.store();
        this.writeBehindBytes =
                context.checkpointing()
                        ? context.runtime().config().get(GpuOptions.STATE_WRITE_BEHIND).getBytes()
                        : Long.MAX_VALUE;
    }

    /**
     * Writes all but the newest chunks before a checkpoint asks for them. That keeps a checkpoint's
     * synchronous phase short, and lets any thread evict them without writing.
     */
    void writeBehind() {
        if (!store.isOnDisk()) {
            return;
        }
        long allowance = Math.min(writeBehindBytes, chunks.placement().tiers().fairShare() / 2);
        List<TieredTable> unstored = unstored();
        long excess = unstored.stream().mapToLong(TieredTable::bytes).sum() - allowance;
        List<TieredTable> due = new ArrayList<>();
        for (TieredTable table : unstored) {
            if (excess > 0 || table.isInFile()) {
                due.add(table);
                excess -= table.bytes();
            }
        }
        DiskWriter.store(due);
    }

    /** Writes the new chunks, and the bitmaps and headers that have changed. */
    void flush() {
        DiskWriter.store(unstored());
        Map<Integer, List<Long>> numbers = new HashMap<>();
        for (StateChunk chunk : chunks.all()) {
            for (Piece piece : chunk.takeChanged()) {
                store.putRemovedRows(piece.id(), chunk.removedOf(piece));
            }
            chunk.storedIds()
                    .forEach(
                            id ->
                                    numbers.computeIfAbsent(
                                                    id.keyGroup(), group -> new ArrayList<>())
                                            .add(id.number()));
        }
        String signature = chunks.spec().signature();
        for (int group : store.keyGroups()) {
            store.writeHeader(
                    group,
                    new StateHeader(
                            chunks.horizon().of(group),
                            numbers.getOrDefault(group, List.of()),
                            signature));
        }
    }

    private List<TieredTable> unstored() {
        return chunks.all().stream()
                .map(StateChunk::table)
                .filter(table -> !table.isStored())
                .toList();
    }
}
