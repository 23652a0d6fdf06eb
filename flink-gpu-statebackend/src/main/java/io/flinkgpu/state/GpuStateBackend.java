package io.flinkgpu.state;

import io.flinkgpu.state.checkpoint.CheckpointSettings;
import io.flinkgpu.state.checkpoint.TableKeyedBackend;
import io.flinkgpu.state.store.GroupKeySerializer;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyedStateBackendParametersImpl;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;
import org.apache.flink.state.rocksdb.RocksDBOptions;

/**
 * Gives each GPU operator, which is recognized by its {@link GroupKeySerializer}, a {@link
 * TableKeyedBackend}, and every other operator Flink's unchanged RocksDB backend. {@link
 * GpuStateBackendFactory} creates it, and Flink owns the keyed backends that it makes.
 */
final class GpuStateBackend implements StateBackend {
    private static final long serialVersionUID = 1L;

    private final Configuration config;
    private final EmbeddedRocksDBStateBackend stock;

    /** RocksDB as table state uses it. */
    private final EmbeddedRocksDBStateBackend tables;

    GpuStateBackend(Configuration config, ClassLoader classLoader) {
        this.config = config;
        stock = new EmbeddedRocksDBStateBackend().configure(config, classLoader);
        tables =
                new EmbeddedRocksDBStateBackend()
                        .configure(PieceOptions.withDefaults(config), classLoader);
        tables.setRocksDBOptions(new PieceOptions(tables.getRocksDBOptions()));
    }

    @Override
    @SuppressWarnings("unchecked")
    public <K> CheckpointableKeyedStateBackend<K> createKeyedStateBackend(
            KeyedStateBackendParameters<K> parameters) throws Exception {
        if (!(parameters.getKeySerializer() instanceof GroupKeySerializer)) {
            return stock.createKeyedStateBackend(parameters);
        } else if (isCalledByChangelogBackend()) {
            return tables.createKeyedStateBackend(parameters);
        }
        return (CheckpointableKeyedStateBackend<K>)
                createTableBackend((KeyedStateBackendParameters<Integer>) parameters);
    }

    /**
     * Whether Flink's changelog backend wraps the result. It logs writes to keyed state, so table
     * state must then be keyed state. No option tells this: Flink also uses that backend to restore
     * a checkpoint with a changelog after {@code state.changelog.enabled} was turned off.
     */
    private static boolean isCalledByChangelogBackend() {
        return StackWalker.getInstance()
                .walk(
                        frames ->
                                frames.anyMatch(
                                        frame ->
                                                frame.getClassName()
                                                        .startsWith(
                                                                "org.apache.flink.state.changelog.")));
    }

    private TableKeyedBackend createTableBackend(KeyedStateBackendParameters<Integer> parameters)
            throws Exception {
        Environment task = parameters.getEnv();
        return new TableKeyedBackend(
                new TableKeyedBackend.Owner(
                        parameters.getKeySerializer(),
                        parameters.getNumberOfKeyGroups(),
                        parameters.getKeyGroupRange(),
                        localFolder(task),
                        task.getMetricGroup()
                                .getIOMetricGroup()
                                .getHardBackPressuredTimePerSecond()),
                CheckpointSettings.of(
                        config,
                        task.getJobConfiguration(),
                        task.getTaskStateManager().createLocalRecoveryConfig()),
                restored -> openRocksDb(parameters, restored),
                parameters.getStateHandles());
    }

    private CheckpointableKeyedStateBackend<Integer> openRocksDb(
            KeyedStateBackendParameters<Integer> parameters, Collection<KeyedStateHandle> restored)
            throws IOException {
        return tables.createKeyedStateBackend(
                new KeyedStateBackendParametersImpl<>(
                        parameters.getEnv(),
                        parameters.getJobID(),
                        parameters.getOperatorIdentifier(),
                        parameters.getKeySerializer(),
                        parameters.getNumberOfKeyGroups(),
                        parameters.getKeyGroupRange(),
                        parameters.getKvStateRegistry(),
                        parameters.getTtlTimeProvider(),
                        parameters.getMetricGroup(),
                        parameters.getCustomInitializationMetrics(),
                        restored,
                        // Flink closes its registry once the backend has been created.
                        restored.isEmpty()
                                ? new CloseableRegistry()
                                : parameters.getCancelStreamRegistry(),
                        parameters.getManagedMemoryFraction()));
    }

    /** Returns one of the folders in which RocksDB keeps its files. Subtasks take them in turn. */
    private Path localFolder(Environment task) throws IOException {
        String[] configured = tables.getDbStoragePaths();
        if (configured == null) {
            return task.getTaskManagerInfo().getTmpWorkingDirectory().toPath();
        }
        // As RocksDB's backend does, skip a folder that cannot be created.
        List<File> usable =
                Stream.of(configured)
                        .map(File::new)
                        .filter(folder -> folder.mkdirs() || folder.isDirectory())
                        .toList();
        if (usable.isEmpty()) {
            throw new IOException(
                    String.format(
                            "No folder of %s exists or can be created: %s.",
                            RocksDBOptions.LOCAL_DIRECTORIES.key(), String.join(", ", configured)));
        }
        return usable.get(task.getTaskInfo().getIndexOfThisSubtask() % usable.size()).toPath();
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
