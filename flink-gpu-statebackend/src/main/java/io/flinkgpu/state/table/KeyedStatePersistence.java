package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;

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
import org.apache.flink.util.StateMigrationException;

/**
 * Persists a state under one of Flink's own backends: its chunks are a write-back cache of pieces in
 * keyed state, which that backend checkpoints.
 */
final class KeyedStatePersistence implements ChunkPersistence {
    private final ChunkSet chunks;
    private final PieceStore store;

    /** The most bytes of new chunks that may be left for a checkpoint to write. */
    private final long writeBehindBytes;

    KeyedStatePersistence(ChunkSet chunks, StateContext context) {
        this.chunks = chunks;
        this.store = requireNonNull(chunks.store());
        this.writeBehindBytes =
                context.checkpointing()
                        ? context.runtime().config().get(GpuOptions.STATE_WRITE_BEHIND).getBytes()
                        : Long.MAX_VALUE;
    }

    @Override
    public void restore() throws StateMigrationException {
        PieceRestorer.restore(chunks, store);
    }

    /**
     * Writes all but the newest chunks before a checkpoint asks for them. That keeps a checkpoint's
     * synchronous phase short, and lets any thread evict them without writing.
     */
    @Override
    public void afterChange() {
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
    @Override
    public void beforeSnapshot() {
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
