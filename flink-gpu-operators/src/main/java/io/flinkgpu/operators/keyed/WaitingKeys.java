package io.flinkgpu.operators.keyed;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.state.table.MergingState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * Finds the keys that have rows waiting for the watermark, so that an operator can refresh the time
 * to live of their state. However long the watermark stalls, that state must not expire, or the
 * waiting rows' results would be computed without it.
 *
 * <p>The operator already refreshes a key's state when a row arrives. So it is enough to refresh
 * all waiting keys twice within each time to live, and before anything expires after a restore.
 */
@Internal
public final class WaitingKeys {
    private final MergingState queue;
    private final Duration lifetime;
    private long dueAt = Long.MIN_VALUE;

    /** Watches a queue of {@link KeyedRows}. A lifetime of zero means that state never expires. */
    public WaitingKeys(MergingState queue, Duration lifetime) {
        this.queue = queue;
        this.lifetime = lifetime;
    }

    /**
     * Returns the hashes of the keys to refresh at this processing time, as one array for each
     * table of the queue. Most calls return an empty list.
     */
    public List<long[]> hashesToRefresh(Engine engine, long now) {
        if (lifetime.isZero() || now < dueAt) {
            return List.of();
        }
        dueAt = now + lifetime.toMillis() / 2;
        List<long[]> hashes = new ArrayList<>();
        queue.peek(rows -> hashes.add(engine.downloadLongs(rows, KeyedRows.HASH)));
        return hashes;
    }
}
