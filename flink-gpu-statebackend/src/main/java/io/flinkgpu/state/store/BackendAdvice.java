package io.flinkgpu.state.store;

import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.KeyedStateBackend;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warns a job whose table state runs on a backend other than the GPU state backend. */
@Internal
public final class BackendAdvice {
    private static final Logger LOG = LoggerFactory.getLogger(BackendAdvice.class);
    private static final String GAUGE = "gpuStateAdvice";

    private static final String REMEDY =
            "Set state.backend.type to io.flinkgpu.state.GpuStateBackendFactory.";

    private static final String LOSS_ON_DISK =
            "With this backend, every checkpoint first writes all new state to the local database"
                    + " on the task's thread, and a key on disk costs a read of 256 KiB. "
                    + REMEDY;
    private static final String LOSS_ON_HEAP =
            "This backend keeps a copy of all checkpointed state on the JVM's heap, which limits"
                    + " its size, and writes all of it at every checkpoint. "
                    + REMEDY;

    private BackendAdvice() {}

    /** Reports an empty gauge {@code gpuStateAdvice}, for a state on the GPU state backend. */
    public static void reportNone(MetricGroup metrics) {
        metrics.gauge(GAUGE, () -> "");
    }

    /**
     * Logs what a table state loses on one of Flink's own backends, and reports that in the gauge
     * {@code gpuStateAdvice}.
     *
     * @param state the state's title
     * @param checkpointing whether the job takes periodic checkpoints
     * @return a guard if the backend keeps its state on the heap. The caller closes it.
     */
    public static Optional<HeapCopyGuard> report(
            String state,
            KeyedStateBackend<?> backend,
            boolean checkpointing,
            MetricGroup metrics) {
        boolean isOnDisk = PieceStore.isOnDisk(backend);
        LOG.warn("Table state `{}`: {}", state, isOnDisk ? LOSS_ON_DISK : LOSS_ON_HEAP);
        if (isOnDisk) {
            metrics.gauge(GAUGE, () -> LOSS_ON_DISK);
            return Optional.empty();
        }
        HeapCopyGuard guard =
                new HeapCopyGuard(state, checkpointing, HeapCopyGuard.Heap.OF_THIS_JVM);
        metrics.gauge(GAUGE, () -> guard.warning().orElse(LOSS_ON_HEAP));
        return Optional.of(guard);
    }
}
