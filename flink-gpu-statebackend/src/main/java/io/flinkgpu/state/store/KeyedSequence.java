package io.flinkgpu.state.store;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;

/**
 * The number of an operator's last row, in Flink's keyed state. It is stored in each key group, so
 * a key's numbers keep rising after a restore at any parallelism. Only the task's thread uses it.
 */
@Internal
public final class KeyedSequence {
    /** The name of the keyed state, which is a GPU operator's only one besides table state. */
    public static final String NAME = "sequence";

    private final CheckpointableKeyedStateBackend<Integer> backend;
    private final int[] keys;
    private final ValueState<Long> stored;

    public KeyedSequence(CheckpointableKeyedStateBackend<Integer> backend, int keyGroups)
            throws Exception {
        this.backend = backend;
        this.keys = KeyGroups.representatives(keyGroups);
        this.stored =
                backend.getPartitionedState(
                        VoidNamespace.INSTANCE,
                        VoidNamespaceSerializer.INSTANCE,
                        new ValueStateDescriptor<>(NAME, LongSerializer.INSTANCE));
    }

    /** Returns the greatest number in any of the subtask's key groups, or 0 if there is none. */
    public long read() throws IOException {
        long last = 0;
        for (int group : backend.getKeyGroupRange()) {
            backend.setCurrentKey(keys[group]);
            last = Math.max(last, requireNonNullElse(stored.value(), 0L));
        }
        return last;
    }

    public void write(long last) throws IOException {
        for (int group : backend.getKeyGroupRange()) {
            backend.setCurrentKey(keys[group]);
            stored.update(last);
        }
    }
}
