package io.flinkgpu.state.store;

import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.KeyedStateBackend;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warns a job whose table state runs on a backend other than the GPU state backend. */
@Internal
public final class BackendAdvice {
    private static final Logger LOG = LoggerFactory.getLogger(BackendAdvice.class);

    private BackendAdvice() {}

    /**
     * Logs what table state loses on an untuned backend, and reports that in the gauge {@code
     * gpuStateAdvice}. The gauge is empty on a tuned one.
     */
    public static void report(String state, KeyedStateBackend<?> backend, MetricGroup metrics) {
        String advice =
                backend.getBackendTypeIdentifier().equals("gpu")
                        ? ""
                        : lossUnder(backend)
                                + " Set state.backend.type to"
                                + " io.flinkgpu.state.GpuStateBackendFactory.";
        metrics.gauge("gpuStateAdvice", () -> advice);
        if (!advice.isEmpty()) {
            LOG.warn("Table state `{}`: {}", state, advice);
        }
    }

    private static String lossUnder(KeyedStateBackend<?> backend) {
        return PieceStore.isOnDisk(backend)
                ? "This backend is not tuned for large values: it compresses them twice and"
                      + " rewrites them often, and its checkpoints are incremental only on request."
                : "This backend keeps a copy of all checkpointed state on the JVM's heap, which"
                        + " limits its size, and writes all of it at every checkpoint.";
    }
}
