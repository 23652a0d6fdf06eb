package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.tier.Tier;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import io.flinkgpu.testing.process.Await;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalLocalKeyedStateHandle;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.LocalSnapshotDirectoryProviderImpl;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.InstantiationUtil;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the GPU state backend uploads, and what it says about files that it cannot use. */
class IncrementalCheckpointTest {
    private static final int TEXT = 1000;
    private static final int BATCH_KEYS = 50;

    @TempDir Path folder;
    private FaultyStorage storage;
    private SteppedCoordinator<Void> coordinator;
    private Subtask.Site site;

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

    private void settings(long fileBytes, LocalRecoveryConfig recovery) {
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

    private Subtask<IndexedState> open(KeyGroupRange groups, List<KeyedStateHandle> restored)
            throws Exception {
        Subtask<IndexedState> subtask = site.open(Items.TEXTS::open, groups, restored);
        coordinator.attach(List.of(subtask));
        return subtask;
    }

    private Subtask<IndexedState> open() throws Exception {
        return open(Subtask.ALL_GROUPS, List.of());
    }

    /** Appends a chunk of about 53 KB for each batch. */
    private static void fill(Subtask<IndexedState> subtask, int fromBatch, int toBatch) {
        for (int batch = fromBatch; batch < toBatch; batch++) {
            subtask.state.append(Items.texts(keysOf(batch, batch + 1), TEXT));
        }
    }

    private static List<Items.Key> keysOf(int fromBatch, int toBatch) {
        return Items.keys(BATCH_KEYS * fromBatch, BATCH_KEYS * toBatch);
    }

    private IncrementalRemoteKeyedStateHandle checkpoint() throws Exception {
        return (IncrementalRemoteKeyedStateHandle) coordinator.checkpoint(null).handles.get(0);
    }

    private static long uploaded(Subtask<?> subtask) {
        return subtask.state.metrics().bytesCheckpointed.getCount();
    }

    private static Path pathOf(HandleAndLocalPath file) {
        return Path.of(file.getHandle().maybeGetPath().orElseThrow().getPath());
    }

    @Test
    void stateThatFitsInMemoryIsUploadedOnceAndNeverTouchesTheLocalDisk() throws Exception {
        try (Subtask<IndexedState> subtask = open()) {
            for (int round = 0; round < 5; round++) {
                fill(subtask, 4 * round, 4 * round + 4);
                Items.take(subtask.state, Items.keys(round, round + 1));
                assertThat(checkpoint().getSharedState())
                        .as("one file for each checkpoint")
                        .hasSize(round + 1);
            }
            IncrementalRemoteKeyedStateHandle unchanged = checkpoint();

            assertThat(unchanged.getCheckpointedSize()).isLessThan(unchanged.getStateSize() / 100);
            assertThat(uploaded(subtask))
                    .isCloseTo(subtask.state.metrics().bytesAdded.getCount(), withinPercentage(2));
            assertThat(site.folder()).isEmptyDirectory();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"LZ4", "ZSTD"})
    void theDeviceCompressesChunksOfEveryTier(GpuOptions.Compression codec) throws Exception {
        site = Subtask.Site.of(site.folder(), Subtask.Backend.GPU, "300k", "300k", "64k");
        site.config().set(GpuOptions.STATE_COMPRESSION, codec);
        KeyedStateHandle handle;
        try (Resource kernels = HostKernels.inJobs();
                Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 20);
            assertThat(
                            Stream.of(Tier.LIVE, Tier.HOST, Tier.STORED)
                                    .map(subtask.state.metrics()::chunks))
                    .allMatch(count -> count > 0);
            handle = checkpoint();

            assertThat(subtask.state.metrics().bytesCompressedOnDevice.getCount())
                    .isPositive()
                    .isEqualTo(uploaded(subtask));
        }
        try (Subtask<IndexedState> subtask = open(Subtask.ALL_GROUPS, List.of(handle))) {
            Items.assertHolds(subtask.state, keysOf(0, 20), TEXT);
        }
    }

    /** The chunks have several sections, whose borders fall anywhere within nested columns. */
    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void eachKeyGroupOfALargeChunkRestoresByItself(long seed) throws Exception {
        RandomData data = new RandomData(seed);
        RowType type =
                RowType.of(
                        Schemas.parse("a ARRAY<ROW<s STRING, m MAP<STRING, INT>>>"),
                        data.schema(2));
        Items items = Items.of(type);
        List<Items.Key> keys = Items.keys(0, 6000);
        List<RowData> rows = keys.stream().map(key -> Items.row(key, 1, data.value(type))).toList();
        site = Subtask.Site.of(site.folder(), Subtask.Backend.GPU, "64m", "64m", "16m");
        KeyedStateHandle handle;
        try (Resource kernels = seed % 2 == 0 ? HostKernels.inJobs() : () -> {};
                Subtask<IndexedState> subtask = site.open(items::open)) {
            subtask.state.append(HostTable.of(items.schema(), rows));
            handle = subtask.checkpoint();
        }
        for (int group : Subtask.ALL_GROUPS) {
            try (Subtask<IndexedState> subtask =
                    site.open(items::open, KeyGroupRange.of(group, group), List.of(handle))) {
                List<RowData> own = rows.stream().filter(row -> row.getInt(0) == group).toList();
                assertThat(Items.sorted(Items.find(subtask.state, keys)))
                        .isEqualTo(Items.sorted(RowText.of(HostTable.of(items.schema(), own))));
            }
        }
    }

    @Test
    void aRescaledSubtaskReadsLittleMoreThanItsOwnKeyGroups() throws Exception {
        site.config().set(GpuOptions.STATE_BOUNCE_BUFFER_SIZE, MemorySize.parse("8m"));
        IncrementalRemoteKeyedStateHandle handle;
        try (Subtask<IndexedState> subtask = open()) {
            subtask.state.append(Items.texts(keysOf(0, 100), TEXT));
            handle = checkpoint();
        }
        // All but the head and the first quarter of the file's one chunk.
        try (FileChannel file =
                FileChannel.open(
                        pathOf(handle.getSharedState().get(0)), StandardOpenOption.WRITE)) {
            file.truncate(file.size() / 4);
        }
        KeyGroupRange first = KeyGroupRange.of(0, 1);
        try (Subtask<IndexedState> subtask = open(first, List.of(handle))) {
            Items.assertHolds(
                    subtask.state,
                    keysOf(0, 100).stream().filter(key -> first.contains(key.group())).toList(),
                    TEXT);
        }
    }

    @Test
    void aClaimedCheckpointIsNotUploadedAgain() throws Exception {
        KeyedStateHandle handle;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            Items.take(subtask.state, Items.keys(0, 5));
            handle = checkpoint();
        }
        try (Subtask<IndexedState> subtask = open(Subtask.ALL_GROUPS, List.of(handle))) {
            assertThat(checkpoint().getSharedState()).hasSize(1);
            assertThat(uploaded(subtask)).isZero();
        }
    }

    @Test
    void filesThatAreMostlyGarbageAreRewrittenOneAtATime() throws Exception {
        settings(200_000, LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED);
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 24);
            long full = checkpoint().getStateSize();
            // Each of the six files keeps one of its four chunks.
            IntStream.range(0, 24)
                    .filter(batch -> batch % 4 != 0)
                    .forEach(batch -> Items.remove(subtask.state, keysOf(batch, batch + 1)));

            for (int count = 0; count < 6; count++) {
                assertThat(checkpoint().getCheckpointedSize()).isBetween(full / 30, full / 20);
            }
            IncrementalRemoteKeyedStateHandle clean = checkpoint();
            assertThat(clean.getStateSize()).isLessThan(full / 3);
            assertThat(clean.getCheckpointedSize()).isLessThan(full / 100);
            coordinator.assertNothingIsLeftOver();
        }
    }

    @Test
    void smallFilesDoNotPileUp() throws Exception {
        try (Subtask<IndexedState> subtask = open()) {
            for (int batch = 0; batch < 90; batch++) {
                fill(subtask, batch, batch + 1);
                assertThat(checkpoint().getSharedState()).hasSizeLessThan(35);
            }
            assertThat(uploaded(subtask))
                    .isLessThan(3 * subtask.state.metrics().bytesAdded.getCount());
        }
    }

    /** Starts an upload on a thread, and returns once it is stuck in its first write. */
    private Thread startStuckUpload(Semaphore gate) throws Exception {
        storage.hook =
                () -> {
                    try {
                        gate.acquire();
                        gate.release();
                    } catch (InterruptedException e) {
                        throw new InterruptedIOException();
                    }
                };
        coordinator.trigger(null);
        Thread upload = new Thread(coordinator.uploads.get(0).future());
        upload.start();
        Await.until("the upload writes", gate::hasQueuedThreads);
        return upload;
    }

    @Test
    void aConcurrentCheckpointWaitsForTheEarlierOneAndReusesItsFiles() throws Exception {
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            Semaphore gate = new Semaphore(0);
            Thread first = startStuckUpload(gate);
            fill(subtask, 10, 12);
            SteppedCoordinator<Void>.Checkpoint later = coordinator.trigger(null);
            Thread second = new Thread(coordinator.uploads.get(1).future());
            second.start();
            Await.until(
                    "the second upload waits",
                    () -> second.getState() == Thread.State.TIMED_WAITING);
            gate.release();
            first.join();
            coordinator.advance(coordinator.uploads.get(0));
            coordinator.notifications.remove(0).run();
            second.join();
            coordinator.settle();

            assertThat(coordinator.retained).containsExactly(later);
            assertThat(later.handles.get(0).getCheckpointedSize())
                    .isLessThan(later.handles.get(0).getStateSize() / 5);
        }
    }

    @Test
    void aSlowUploadHoldsTheTaskUpUntilItEnds() throws Exception {
        site.config().set(GpuOptions.STATE_WRITE_BEHIND, MemorySize.parse("200k"));
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            Semaphore gate = new Semaphore(0);
            Thread upload = startStuckUpload(gate);
            fill(subtask, 10, 13);
            assertThat(subtask.state.metrics().uploadWait.getCount()).isZero();

            Thread task = Thread.currentThread();
            FutureTask<Void> releasing =
                    new FutureTask<>(
                            () -> {
                                Await.until(
                                        "the task is held up",
                                        () ->
                                                Stream.of(task.getStackTrace())
                                                                .anyMatch(
                                                                        frame ->
                                                                                frame.getMethodName()
                                                                                        .equals(
                                                                                                "awaitUploads"))
                                                        && task.getState()
                                                                == Thread.State.TIMED_WAITING);
                                gate.release();
                                return null;
                            });
            new Thread(releasing).start();
            fill(subtask, 13, 20);
            releasing.get();
            upload.join();

            assertThat(subtask.state.metrics().uploadWait.getCount()).isPositive();
            coordinator.settle();
            assertThat(coordinator.retained).hasSize(1);
        }
    }

    @Test
    void aStateClosesWhileItsUploadIsStuckAndTheCancelLeavesNoFile() throws Exception {
        settings(100_000, LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED);
        Thread upload;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            upload = startStuckUpload(new Semaphore(0));
        }
        coordinator.stop();
        upload.join();

        assertThat(storage.files()).isEmpty();
    }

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
