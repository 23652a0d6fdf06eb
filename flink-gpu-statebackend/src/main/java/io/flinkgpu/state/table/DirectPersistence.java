package io.flinkgpu.state.table;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.checkpoint.CheckpointedTable;
import io.flinkgpu.state.checkpoint.RemovedRows;
import io.flinkgpu.state.checkpoint.RestoredCheckpoint;
import io.flinkgpu.state.checkpoint.TableKeyedBackend;
import io.flinkgpu.state.store.BackendAdvice;
import io.flinkgpu.state.store.PieceStore;
import io.flinkgpu.state.store.TimeRange;
import io.flinkgpu.state.tier.DiskWriter;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.state.tier.TieredTable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.jspecify.annotations.Nullable;

/**
 * Persists a state under the GPU state backend, which uploads the chunks from wherever they lie. A
 * chunk goes to the local disk only if it does not fit in memory.
 */
final class DirectPersistence implements ChunkPersistence, CheckpointedTable {
    private final ChunkSet chunks;
    private final TableKeyedBackend backend;
    private final int keyGroups;
    private final long writeBehindBytes;

    DirectPersistence(ChunkSet chunks, StateContext context, TableKeyedBackend backend) {
        BackendAdvice.reportNone(context.metrics());
        this.chunks = chunks;
        this.backend = backend;
        this.keyGroups = context.keyGroups();
        this.writeBehindBytes =
                context.runtime().config().get(GpuOptions.STATE_WRITE_BEHIND).getBytes();
    }

    /**
     * Restores the chunks into the highest tiers that have room, as if they had just been added.
     */
    @Override
    public void restore() throws Exception {
        TableStateSpec spec = chunks.spec();
        RestoredCheckpoint checkpoint = backend.restoredCheckpoint();
        for (RestoredCheckpoint.Header header : checkpoint.headers(spec.name())) {
            spec.checkSignature(header.signature());
            chunks.horizon().restore(header.keyGroup(), header.horizon());
        }
        checkpoint.read(spec.name(), spec.title(), chunks.placement().tiers(), this::addRestored);
        Optional<CheckpointableKeyedStateBackend<Integer>> keyed = backend.restoredKeyedState();
        if (keyed.isPresent()) {
            PieceRestorer.restore(
                    chunks, new PieceStore(spec.name(), spec.title(), keyed.get(), keyGroups));
        }
        backend.register(spec.name(), this);
    }

    private @Nullable TieredTable addRestored(HostTable rows, @Nullable RemovedRows removed) {
        BitSet stored = removed == null ? new BitSet() : removed.between(0, rows.rowCount());
        if (rows.rowCount() > 1 && rows.sizeInBytes() > chunks.sizes().chunk()) {
            // The chunks were larger under the options of the job that stored them.
            BitSet alive = chunks.alive(rows, TimeRange.ALL);
            alive.andNot(stored);
            chunks.add(rows.filter(alive));
            return null;
        }
        try (GpuTable loaded = chunks.engine().load(rows)) {
            StateChunk chunk = chunks.addSorted(loaded, stored);
            chunk.restoredWith(removed);
            if (!chunks.spec().keepsHorizon()) {
                // The horizon will be forgotten, and the rows behind it would reappear.
                BitSet expired = chunks.alive(rows, TimeRange.ALL);
                expired.flip(0, rows.rowCount());
                expired.stream().forEach(chunk::remove);
            }
            return chunk.table();
        }
    }

    @Override
    public void afterChange() {
        chunks.freeUnpinned();
        if (chunks.store() != null) {
            // Other threads have evicted these chunks to files, since they may not write to
            // RocksDB.
            DiskWriter.store(
                    chunks.all().stream()
                            .map(StateChunk::table)
                            .filter(table -> table.isInFile() && !table.isPinned())
                            .toList());
        }
        chunks.placement().metrics().uploadWait.inc(backend.awaitUploads(writeBehindBytes));
    }

    @Override
    public void beforeSnapshot() {
        chunks.freeUnpinned();
    }

    @Override
    public Snapshot snapshot(boolean checkpoint) {
        if (checkpoint) {
            chunks.forgetNew();
        }
        List<Long> horizons = new ArrayList<>();
        chunks.keyGroups().forEach(group -> horizons.add(chunks.horizon().of(group)));
        return new Snapshot(
                chunks.spec().name(),
                chunks.spec().signature(),
                horizons,
                chunks.all().stream()
                        .map(chunk -> new Chunk(chunk.table(), chunk.removedRows()))
                        .toList());
    }

    @Override
    public long newBytes() {
        return chunks.newBytes();
    }

    @Override
    public void close() {}
}
