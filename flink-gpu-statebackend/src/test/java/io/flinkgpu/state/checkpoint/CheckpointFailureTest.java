package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.table.IndexedState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalLocalKeyedStateHandle;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.LocalSnapshotDirectoryProviderImpl;
import org.apache.flink.util.InstantiationUtil;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Full storage, damaged files, and a backend that cannot read a checkpoint. */
class CheckpointFailureTest extends CheckpointTestBase {
    @Test
    void fullStorageFailsTheCheckpointAndTheLastOneRestores() throws Exception {
        KeyedStateHandle last;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 4);
            last = checkpoint();
            fill(subtask, 4, 8);
            AtomicInteger writes = new AtomicInteger();
            storage.hook =
                    () -> {
                        if (writes.incrementAndGet() > 4) {
                            throw new IOException("No space left on device");
                        }
                    };
            coordinator.trigger(null);
            coordinator.settle();
        }
        assertThat(coordinator.failures.get(0))
                .hasMessageContainingAll(
                        "checkpoint 2",
                        folder.resolve("storage").toString(),
                        "No space left on device");
        coordinator.assertNothingIsLeftOver();
        try (Subtask<IndexedState> subtask = open(Subtask.ALL_GROUPS, List.of(last))) {
            assertThat(Items.find(subtask.state, keysOf(0, 8))).hasSize(4 * BATCH_KEYS);
        }
    }

    @Test
    void anyDamagedOrMissingFileFailsTheRestoreAndNamesItself() throws Exception {
        site.config().set(GpuOptions.STATE_COMPRESSION, GpuOptions.Compression.LZ4);
        IncrementalRemoteKeyedStateHandle handle;
        try (Subtask<IndexedState> subtask = open()) {
            subtask.state.append(Items.texts(Items.keys(0, 8), 3));
            Items.take(subtask.state, Items.keys(0, 1));
            handle = checkpoint();
        }
        ThrowingCallable restore = () -> open(Subtask.ALL_GROUPS, List.of(handle)).close();
        for (Path file :
                List.of(
                        pathOf(handle.getSharedState().get(0)),
                        pathOf(handle.getPrivateState().get(0)))) {
            byte[] intact = Files.readAllBytes(file);
            for (int at = 0; at < intact.length; at += at < 16 ? 1 : 13) {
                byte[] damaged = intact.clone();
                damaged[at] ^= 4;
                Files.write(file, damaged);
                assertThatThrownBy(restore)
                        .hasMessageContaining(file.toString())
                        .hasMessageFindingMatch("damaged|version");
            }
            Files.write(file, Arrays.copyOf(intact, intact.length - 1));
            assertThatThrownBy(restore).hasMessageContainingAll(file.toString(), "damaged");
            Files.delete(file);
            assertThatThrownBy(restore).hasMessageContainingAll(file.toString(), "missing");
            Files.write(file, intact);
        }
        assertThatCode(restore).doesNotThrowAnyException();
    }

    @Test
    void aLocalRecoveryReadsStorageOnlyForDamagedCopies() throws Exception {
        settings(
                1 << 20,
                LocalRecoveryConfig.backupAndRecoveryEnabled(
                        new LocalSnapshotDirectoryProviderImpl(
                                folder.resolve("recovery").toFile(),
                                new JobID(),
                                new JobVertexID(),
                                0)));
        IncrementalRemoteKeyedStateHandle remote;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 4);
            checkpoint();
            fill(subtask, 4, 8);
            remote = checkpoint();
        }
        IncrementalLocalKeyedStateHandle local =
                (IncrementalLocalKeyedStateHandle) coordinator.latest().localHandles.get(0);
        HandleAndLocalPath newer = remote.getSharedState().get(0);
        Files.write(
                local.getDirectoryStateHandle().getDirectory().resolve(newer.getLocalPath()),
                new byte[100]);
        Files.delete(pathOf(remote.getSharedState().get(1)));
        Files.delete(pathOf(remote.getPrivateState().get(0)));

        try (Subtask<IndexedState> subtask =
                open(Subtask.ALL_GROUPS, List.of(InstantiationUtil.clone(local)))) {
            Items.assertHolds(subtask.state, keysOf(0, 8), TEXT);
        }
    }

    @Test
    void rocksDbsOwnBackendSaysWhatCanRestoreACheckpoint() throws Exception {
        KeyedStateHandle handle;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 1);
            handle = checkpoint();
        }
        Subtask.Site stock = Subtask.Site.roomy(site.folder(), Subtask.Backend.ROCKSDB);
        assertThatThrownBy(() -> stock.backend(Subtask.ALL_GROUPS, List.of(handle)))
                .hasStackTraceContaining("GpuStateBackendFactory and without")
                .hasStackTraceContaining("canonical savepoint");
    }
}
