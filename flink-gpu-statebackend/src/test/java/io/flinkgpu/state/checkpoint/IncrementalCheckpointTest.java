package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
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
import java.nio.channels.FileChannel;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the GPU state backend uploads, and what a restore reads back. */
class IncrementalCheckpointTest extends CheckpointTestBase {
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
}
