package io.flinkgpu.operators.keyed;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.state.table.MergingState;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * The keys that have rows waiting for the watermark. Their state must outlive its time to live for
 * as long as the watermark stalls, or those rows would get results without it.
 *
 * <p>An operator prolongs a key's state when a row arrives. So it is enough to prolong all waiting
 * keys again twice within each time to live, and before anything expires after a restore.
 */
@Internal
public final class WaitingKeys {
    private final MergingState queue;
    private final Duration lifetime;
    private long dueAt = Long.MIN_VALUE;

    /** The queue holds {@link KeyedRows}. A lifetime of zero is for ever. */
    public WaitingKeys(MergingState queue, Duration lifetime) {
        this.queue = queue;
        this.lifetime = lifetime;
    }

    /**
     * The hashes of the keys to prolong at this processing time, in steps. Mostly there are none.
     */
    public List<long[]> due(Engine engine, long now) {
        if (lifetime.isZero() || now < dueAt) {
            return List.of();
        }
        dueAt = now + lifetime.toMillis() / 2;
        List<long[]> hashes = new ArrayList<>();
        queue.peek(rows -> hashes.add(engine.longs(rows, KeyedRows.HASH)));
        return hashes;
    }
}
