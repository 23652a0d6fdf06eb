package io.flinkgpu.state.store;

import io.flinkgpu.core.internals.PrivateField;
import io.flinkgpu.core.internals.RuntimeMembers;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.KeyedStateBackend;

/**
 * Detects keyed state that a stock operator wrote and that was restored into a GPU operator with
 * the same uid.
 */
@Internal
public final class StockStateCheck {
    /** Where a backend lists its states, also those that were restored and never asked for. */
    private static final Map<String, PrivateField<?>> REGISTRIES =
            Map.of(
                    "HeapKeyedStateBackend",
                    RuntimeMembers.HEAP_STATES,
                    "RocksDBKeyedStateBackend",
                    RuntimeMembers.ROCKSDB_STATES,
                    "ForStSyncKeyedStateBackend",
                    RuntimeMembers.ROCKSDB_STATES);

    private StockStateCheck() {}

    /**
     * Fails the job without a restart if the backend holds such state, which Flink would silently
     * ignore.
     */
    public static void failIfPresent(KeyedStateBackend<?> backend, String operator) {
        PrivateField<?> registry = REGISTRIES.get(backend.getClass().getSimpleName());
        if (registry == null) {
            return;
        }
        Map<?, ?> states = (Map<?, ?>) registry.read(backend);
        List<String> foreign =
                states.keySet().stream()
                        .map(String::valueOf)
                        .filter(name -> !PieceStore.owns(name) && !name.equals(KeyedSequence.NAME))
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
