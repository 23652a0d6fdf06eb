package io.flinkgpu.testing.internal;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.resource.Resource;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.CheckpointType;
import org.apache.flink.runtime.state.CheckpointStorageLocationReference;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.runtime.state.UncompressedStreamCompressionDecorator;
import org.apache.flink.runtime.state.heap.HeapKeyedStateBackendBuilder;
import org.apache.flink.runtime.state.heap.HeapPriorityQueueSetFactory;
import org.apache.flink.runtime.state.memory.MemCheckpointStreamFactory;
import org.apache.flink.runtime.state.metrics.LatencyTrackingStateConfig;
import org.apache.flink.runtime.state.metrics.SizeTrackingStateConfig;
import org.apache.flink.runtime.state.ttl.TtlTimeProvider;
import org.apache.flink.state.rocksdb.EmbeddedRocksDBStateBackend;
import org.apache.flink.state.rocksdb.PredefinedOptions;
import org.apache.flink.state.rocksdb.RocksDBKeyedStateBackendBuilder;
import org.apache.flink.state.rocksdb.RocksDBOptionsFactory;
import org.apache.flink.state.rocksdb.RocksDBPriorityQueueConfig;
import org.apache.flink.state.rocksdb.RocksDBResourceContainer;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.concurrent.FutureUtils;
import org.rocksdb.RocksDB;

/**
 * One subtask's keyed state backend, built as Flink builds it but without a job. The caller closes
 * it.
 */
@Internal
public final class LocalKeyedState implements Resource {
    private final CheckpointableKeyedStateBackend<Integer> backend;
    private long checkpoints;

    /** Takes ownership of a backend. */
    public LocalKeyedState(CheckpointableKeyedStateBackend<Integer> backend) {
        this.backend = backend;
    }

    /**
     * Creates a heap backend.
     *
     * @param ownKeyGroups the key groups of this subtask
     * @param restored the state handles of all subtasks, of which it restores its own key groups
     */
    public static LocalKeyedState onHeap(
            int keyGroups, KeyGroupRange ownKeyGroups, List<KeyedStateHandle> restored)
            throws IOException {
        return new LocalKeyedState(
                new HeapKeyedStateBackendBuilder<>(
                                null,
                                IntSerializer.INSTANCE,
                                LocalKeyedState.class.getClassLoader(),
                                keyGroups,
                                ownKeyGroups,
                                new ExecutionConfig(),
                                TtlTimeProvider.DEFAULT,
                                LatencyTrackingStateConfig.disabled(),
                                SizeTrackingStateConfig.disabled(),
                                shareOf(ownKeyGroups, restored),
                                UncompressedStreamCompressionDecorator.INSTANCE,
                                LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED,
                                new HeapPriorityQueueSetFactory(ownKeyGroups, keyGroups, 1),
                                true,
                                new CloseableRegistry())
                        .build());
    }

    /**
     * Creates a RocksDB backend in a new subfolder, and restores its key groups as {@link #onHeap}
     * does.
     */
    public static LocalKeyedState onRocksDb(
            int keyGroups,
            KeyGroupRange ownKeyGroups,
            List<KeyedStateHandle> restored,
            Path folder,
            ReadableConfig config,
            RocksDBOptionsFactory factory)
            throws IOException {
        RocksDB.loadLibrary();
        File instance = Files.createTempDirectory(folder, "rocksdb").toFile();
        RocksDBResourceContainer options =
                new RocksDBResourceContainer(
                        config, PredefinedOptions.DEFAULT, factory, null, instance, false);
        return new LocalKeyedState(
                new RocksDBKeyedStateBackendBuilder<>(
                                "local",
                                LocalKeyedState.class.getClassLoader(),
                                instance,
                                options,
                                state -> options.getColumnOptions(),
                                null,
                                IntSerializer.INSTANCE,
                                keyGroups,
                                ownKeyGroups,
                                new ExecutionConfig(),
                                LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED,
                                RocksDBPriorityQueueConfig.buildWithPriorityQueueType(
                                        EmbeddedRocksDBStateBackend.PriorityQueueStateType.HEAP),
                                TtlTimeProvider.DEFAULT,
                                LatencyTrackingStateConfig.disabled(),
                                SizeTrackingStateConfig.disabled(),
                                new UnregisteredMetricsGroup(),
                                (name, value) -> {},
                                shareOf(ownKeyGroups, restored),
                                UncompressedStreamCompressionDecorator.INSTANCE,
                                new CloseableRegistry())
                        .build());
    }

    /** Returns the handles that Flink gives to the subtask with these key groups. */
    public static List<KeyedStateHandle> shareOf(
            KeyGroupRange ownKeyGroups, List<KeyedStateHandle> handles) {
        return handles.stream()
                .map(handle -> handle.getIntersection(ownKeyGroups))
                .filter(Objects::nonNull)
                .toList();
    }

    public CheckpointableKeyedStateBackend<Integer> backend() {
        return backend;
    }

    /** Takes and confirms a full checkpoint into heap memory, and returns its handle. */
    public KeyedStateHandle checkpoint() throws Exception {
        SnapshotResult<KeyedStateHandle> result =
                FutureUtils.runIfNotDoneAndGet(
                        backend.snapshot(
                                ++checkpoints,
                                0,
                                new MemCheckpointStreamFactory(Integer.MAX_VALUE),
                                CheckpointOptions.alignedNoTimeout(
                                        CheckpointType.FULL_CHECKPOINT,
                                        CheckpointStorageLocationReference.getDefault())));
        if (backend instanceof CheckpointListener listener) {
            listener.notifyCheckpointComplete(checkpoints);
        }
        return requireNonNull(result.getJobManagerOwnedSnapshot());
    }

    @Override
    public void close() {
        IOUtils.closeQuietly(backend);
        backend.dispose();
    }
}
