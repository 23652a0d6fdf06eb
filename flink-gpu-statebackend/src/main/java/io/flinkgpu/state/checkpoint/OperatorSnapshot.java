package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.state.tier.TieredTable;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.flink.runtime.state.KeyGroupRange;

/**
 * All that a checkpoint or savepoint stores of one subtask of a GPU operator. It is taken on the
 * task's thread, and keeps the chunks pinned until it is closed. Any thread may read and close it.
 */
final class OperatorSnapshot implements Resource {
    private final KeyGroupRange keyGroups;
    private final long sequence;
    private final List<CheckpointedTable.Snapshot> tables;
    private final Set<TieredTable> pinned = ConcurrentHashMap.newKeySet();

    OperatorSnapshot(
            KeyGroupRange keyGroups, long sequence, List<CheckpointedTable.Snapshot> tables) {
        this.keyGroups = keyGroups;
        this.sequence = sequence;
        this.tables = tables;
        chunks().forEach(chunk -> pinned.add(chunk.table()));
        pinned.forEach(TieredTable::pin);
    }

    KeyGroupRange keyGroups() {
        return keyGroups;
    }

    long sequence() {
        return sequence;
    }

    List<CheckpointedTable.Snapshot> tables() {
        return tables;
    }

    private Stream<CheckpointedTable.Chunk> chunks() {
        return tables.stream().flatMap(table -> table.chunks().stream());
    }

    /**
     * Returns the bitmaps and then the chunks, which is the order in which a restore reads them.
     */
    List<Blob> blobs() {
        return Stream.<Blob>concat(
                        chunks().flatMap(chunk -> Stream.ofNullable(chunk.removed())),
                        chunks().map(chunk -> new ChunkBlob(chunk.table())))
                .toList();
    }

    /** Lets the task free a blob that this snapshot will not read again. */
    void release(Blob blob) {
        if (blob instanceof ChunkBlob chunk && pinned.remove(chunk.table())) {
            chunk.table().unpin();
        }
    }

    @Override
    public void close() {
        pinned.forEach(table -> release(new ChunkBlob(table)));
    }
}
