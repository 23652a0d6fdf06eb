package io.flinkgpu.operators.keyed;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.state.store.KeyGroups;
import io.flinkgpu.state.tier.StateContext;
import java.io.IOException;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;

/**
 * Numbers rows in the order of their arrival, from 1. The last number is checkpointed in each key
 * group of the subtask, so a key's numbers keep rising after a restore at any parallelism.
 *
 * <p>An operator owns one instance, uses it on the task's thread, and calls {@link #snapshot}
 * before each checkpoint.
 */
@Internal
public final class ArrivalSequence {
    private final CheckpointableKeyedStateBackend<Integer> backend;
    private final int[] keys;

    /** For each key group, the greatest number that its rows may have. */
    private final ValueState<Long> stored;

    private long last;
    private long saved;

    public ArrivalSequence(StateContext context) throws Exception {
        backend = context.backend();
        keys = KeyGroups.representatives(context.keyGroups());
        stored =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new ValueStateDescriptor<>(
                                GpuOperator.SEQUENCE_STATE, LongSerializer.INSTANCE));
        for (int group : backend.getKeyGroupRange()) {
            backend.setCurrentKey(keys[group]);
            last = Math.max(last, requireNonNullElse(stored.value(), 0L));
        }
        saved = last;
    }

    /** Returns the next {@code count} numbers. */
    public long[] next(int count) {
        last += count;
        return Indexes.longRange(last - count + 1, count);
    }

    /** Writes the last number to Flink's keyed state, if it has changed. */
    public void snapshot() throws IOException {
        if (last > saved) {
            for (int group : backend.getKeyGroupRange()) {
                backend.setCurrentKey(keys[group]);
                stored.update(last);
            }
            saved = last;
        }
    }
}
