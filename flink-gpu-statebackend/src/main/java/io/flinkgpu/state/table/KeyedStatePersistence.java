package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.store.BackendAdvice;
import io.flinkgpu.state.store.HeapCopyGuard;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.store.StateHeader;
import io.flinkgpu.state.tier.DiskWriter;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.Tier;
import io.flinkgpu.state.tier.TieredTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.util.StateMigrationException;
import org.jspecify.annotations.Nullable;

/**
 * Persists a state under one of Flink's own backends: its chunks are a write-back cache of pieces
 * in keyed state, which that backend checkpoints.
 */
final class KeyedStatePersistence implements ChunkPersistence {
    private final ChunkSet chunks;
    private final PieceStore store;

    /** The most bytes of new chunks that may be left for a checkpoint to write. */
    private final long writeBehindBytes;

    /** Null unless the backend keeps its state on the heap. */
    private final @Nullable HeapCopyGuard heapGuard;

    KeyedStatePersistence(ChunkSet chunks, StateContext context) {
        this.chunks = chunks;
        this.store = requireNonNull(chunks.store());
        this.writeBehindBytes =
                context.checkpointing()
                        ? context.runtime().config().get(GpuOptions.STATE_WRITE_BEHIND).getBytes()
                        : Long.MAX_VALUE;
        this.heapGuard =
                BackendAdvice.report(
                                chunks.spec().title(),
                                context.backend(),
                                context.checkpointing(),
                                context.metrics())
                        .orElse(null);
    }

    @Override
    public void restore() throws StateMigrationException {
        PieceRestorer.restore(chunks, store);
        reportHeapUse();
    }

    /**
     * Writes all but the newest chunks before a checkpoint asks for them. That keeps a checkpoint's
     * synchronous phase short, and lets any thread evict them without writing.
     */
    @Override
    public void afterChange() {
        if (!store.isOnDisk()) {
            reportHeapUse();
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
        if (heapGuard == null) {
            DiskWriter.store(unstored());
        } else {
            copyToHeap(heapGuard);
        }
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

    private void copyToHeap(HeapCopyGuard guard) {
        long copied = uncompressedBytes(true);
        long uncopied = uncompressedBytes(false);
        for (TieredTable table : unstored()) {
            guard.checkBeforeCopy(heapBytes(), copied, uncopied);
            DiskWriter.store(List.of(table));
            copied += table.bytes();
            uncopied -= table.bytes();
        }
        reportHeapUse();
    }

    private void reportHeapUse() {
        if (heapGuard != null) {
            heapGuard.update(heapBytes(), uncompressedBytes(true), uncompressedBytes(false));
        }
    }

    private long heapBytes() {
        return chunks.placement().metrics().bytes(Tier.STORED);
    }

    private long uncompressedBytes(boolean stored) {
        return chunks.all().stream()
                .map(StateChunk::table)
                .filter(table -> table.isStored() == stored)
                .mapToLong(TieredTable::bytes)
                .sum();
    }

    private List<TieredTable> unstored() {
        return chunks.all().stream()
                .map(StateChunk::table)
                .filter(table -> !table.isStored())
                .toList();
    }

    @Override
    public void close() {
        if (heapGuard != null) {
            heapGuard.close();
        }
    }
}
