package io.flinkgpu.state;

import io.flinkgpu.state.store.BackendAdvice;
import io.flinkgpu.state.store.GroupKeySerializer;
import java.io.IOException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;

/**
 * Gives each operator one of two RocksDB backends: one tuned by {@link PieceOptions} for GPU
 * operators, which are recognized by their {@link GroupKeySerializer}, and Flink's unchanged one
 * for all others. {@link GpuStateBackendFactory} creates it, and Flink owns the keyed backends that
 * it makes.
 *
 * <p>It returns RocksDB's keyed backend without a wrapper, because Flink checks that backend's
 * class to find timers that are kept on the heap.
 */
final class GpuStateBackend implements StateBackend {
    private static final long serialVersionUID = 1L;

    private final EmbeddedRocksDBStateBackend stock;
    private final EmbeddedRocksDBStateBackend tables;

    GpuStateBackend(Configuration config, ClassLoader classLoader) {
        stock = new EmbeddedRocksDBStateBackend().configure(config, classLoader);
        tables =
                new EmbeddedRocksDBStateBackend()
                        .configure(PieceOptions.withDefaults(config), classLoader);
        tables.setRocksDBOptions(new PieceOptions(tables.getRocksDBOptions()));
    }

    @Override
    public <K> CheckpointableKeyedStateBackend<K> createKeyedStateBackend(
            KeyedStateBackendParameters<K> parameters) throws IOException {
        if (!(parameters.getKeySerializer() instanceof GroupKeySerializer)) {
            return stock.createKeyedStateBackend(parameters);
        }
        CheckpointableKeyedStateBackend<K> backend = tables.createKeyedStateBackend(parameters);
        BackendAdvice.markTuned(backend);
        return backend;
    }

    @Override
    public OperatorStateBackend createOperatorStateBackend(
            OperatorStateBackendParameters parameters) throws Exception {
        return stock.createOperatorStateBackend(parameters);
    }

    @Override
    public boolean useManagedMemory() {
        return stock.useManagedMemory();
    }

    @Override
    public boolean supportsNoClaimRestoreMode() {
        return stock.supportsNoClaimRestoreMode();
    }

    @Override
    public boolean supportsSavepointFormat(SavepointFormatType format) {
        return stock.supportsSavepointFormat(format);
    }

    @Override
    public String toString() {
        return "GpuStateBackend over " + stock;
    }
}
