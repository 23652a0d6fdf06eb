package io.flinkgpu.state.store;

import io.flinkgpu.core.internals.PrivateField;
import io.flinkgpu.core.internals.RuntimeMembers;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.KeyedStateBackend;

/** Finds what a stock operator has left in keyed state, for a GPU operator that has its uid. */
@Internal
public final class ForeignState {
    /** Where a backend lists its states, also those that were restored and never asked for. */
    private static final Map<String, PrivateField<?>> REGISTRIES =
            Map.of(
                    "HeapKeyedStateBackend",
                    RuntimeMembers.HEAP_STATES,
                    "RocksDBKeyedStateBackend",
                    RuntimeMembers.ROCKSDB_STATES,
                    "ForStSyncKeyedStateBackend",
                    RuntimeMembers.ROCKSDB_STATES);

    private ForeignState() {}

    /**
     * Fails for good, where Flink would go on and ignore that state.
     *
     * @param own the operator's states besides those of its tables
     */
    public static void refuse(KeyedStateBackend<?> backend, String operator, Set<String> own) {
        PrivateField<?> registry = REGISTRIES.get(backend.getClass().getSimpleName());
        if (registry == null) {
            return;
        }
        Map<?, ?> states = (Map<?, ?>) registry.read(backend);
        List<String> foreign =
                states.keySet().stream()
                        .map(String::valueOf)
                        .filter(name -> !PieceStore.owns(name) && !own.contains(name))
                        .sorted()
                        .toList();
        if (!foreign.isEmpty()) {
            throw new SuppressRestartsException(
                    new IllegalStateException(
                            String.format(
                                    "The restore would drop state: the operator '%s' has the uid of"
                                        + " a stock operator, and cannot read its states %s. Give"
                                        + " it another uid. To start it empty, then set %s.",
                                    operator,
                                    foreign,
                                    StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE.key())));
        }
    }
}
