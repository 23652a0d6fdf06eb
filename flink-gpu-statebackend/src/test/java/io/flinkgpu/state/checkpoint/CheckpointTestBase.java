package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.table.IndexedState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A subtask on the GPU state backend, with a coordinator and storage that the test controls. */
abstract class CheckpointTestBase {
    static final int TEXT = 1000;
    static final int BATCH_KEYS = 50;

    @TempDir Path folder;
    FaultyStorage storage;
    SteppedCoordinator<Void> coordinator;
    Subtask.Site site;

    @BeforeEach
    void createStorage() throws IOException {
        storage = new FaultyStorage(folder.resolve("storage"), 0);
        coordinator = new SteppedCoordinator<>(storage, 1);
        site =
                Subtask.Site.of(
                        Files.createDirectory(folder.resolve("local")),
                        Subtask.Backend.GPU,
                        "64m",
                        "64m",
                        "64k");
        site.config().set(GpuOptions.STATE_COMPRESSION, GpuOptions.Compression.NONE);
    }

    void settings(long fileBytes, LocalRecoveryConfig recovery) {
        site =
                site.with(
                        new CheckpointSettings(
                                true,
                                2,
                                fileBytes,
                                Duration.ZERO,
                                Duration.ofMinutes(10),
                                recovery));
    }

    Subtask<IndexedState> open(KeyGroupRange groups, List<KeyedStateHandle> restored)
            throws Exception {
        Subtask<IndexedState> subtask = site.open(Items.TEXTS::open, groups, restored);
        coordinator.attach(List.of(subtask));
        return subtask;
    }

    Subtask<IndexedState> open() throws Exception {
        return open(Subtask.ALL_GROUPS, List.of());
    }

    /** Appends a chunk of about 53 KB for each batch. */
    static void fill(Subtask<IndexedState> subtask, int fromBatch, int toBatch) {
        for (int batch = fromBatch; batch < toBatch; batch++) {
            subtask.state.append(Items.texts(keysOf(batch, batch + 1), TEXT));
        }
    }

    static List<Items.Key> keysOf(int fromBatch, int toBatch) {
        return Items.keys(BATCH_KEYS * fromBatch, BATCH_KEYS * toBatch);
    }

    IncrementalRemoteKeyedStateHandle checkpoint() throws Exception {
        return (IncrementalRemoteKeyedStateHandle) coordinator.checkpoint(null).handles.get(0);
    }

    static long uploaded(Subtask<?> subtask) {
        return subtask.state.metrics().bytesCheckpointed.getCount();
    }

    static Path pathOf(HandleAndLocalPath file) {
        return Path.of(file.getHandle().maybeGetPath().orElseThrow().getPath());
    }
}
