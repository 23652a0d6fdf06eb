package io.flinkgpu.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RowText;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.UncompressedStreamCompressionDecorator;
import org.apache.flink.runtime.state.heap.HeapKeyedStateBackend;
import org.apache.flink.runtime.state.heap.HeapKeyedStateBackendBuilder;
import org.apache.flink.runtime.state.heap.HeapPriorityQueueSetFactory;
import org.apache.flink.runtime.state.memory.MemCheckpointStreamFactory;
import org.apache.flink.runtime.state.metrics.LatencyTrackingStateConfig;
import org.apache.flink.runtime.state.metrics.SizeTrackingStateConfig;
import org.apache.flink.runtime.state.ttl.TtlTimeProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.StateMigrationException;
import org.apache.flink.util.concurrent.FutureUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Table state on Flink's heap backend, against a map. */
class TableStateTest {
    private static final int KEY_GROUPS = 16;
    private static final KeyGroupRange ALL_GROUPS = KeyGroupRange.of(0, KEY_GROUPS - 1);
    private static final RowType SCHEMA = Schemas.parse("g INT, t BIGINT, k STRING, n BIGINT");
    private static final TableStateSpec SPEC =
            new TableStateSpec("sums", SCHEMA, List.of(Reduction.SUM), "sums by key");

    private record Key(long time, int id) {
        int group() {
            return id % KEY_GROUPS;
        }

        RowData row(long value) {
            return GenericRowData.of(group(), time, StringData.fromString("key " + id), value);
        }
    }

    private static final class Subtask implements AutoCloseable {
        final HeapKeyedStateBackend<Integer> backend;
        final TableState state;

        Subtask(TableStateSpec spec, KeyGroupRange groups, List<KeyedStateHandle> restored)
                throws Exception {
            backend =
                    new HeapKeyedStateBackendBuilder<>(
                                    null,
                                    IntSerializer.INSTANCE,
                                    getClass().getClassLoader(),
                                    KEY_GROUPS,
                                    groups,
                                    new ExecutionConfig(),
                                    TtlTimeProvider.DEFAULT,
                                    LatencyTrackingStateConfig.disabled(),
                                    SizeTrackingStateConfig.disabled(),
                                    restored.stream()
                                            .map(handle -> handle.getIntersection(groups))
                                            .filter(Objects::nonNull)
                                            .toList(),
                                    UncompressedStreamCompressionDecorator.INSTANCE,
                                    LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED,
                                    new HeapPriorityQueueSetFactory(groups, KEY_GROUPS, 1),
                                    true,
                                    new CloseableRegistry())
                            .build();
            state = TableState.open(spec, TestEngine.get(), backend, KEY_GROUPS);
        }

        void append(List<RowData> rows) {
            HostTable table = HostTable.of(SCHEMA, rows);
            state.append(table, TimeRange.of(table.column(TableStateSpec.TIME)));
        }

        List<String> removeThrough(long time) {
            return state.removeThrough(time)
                    .map(
                            rows -> {
                                try (rows) {
                                    return RowText.of(rows);
                                }
                            })
                    .orElse(List.of());
        }

        KeyedStateHandle checkpoint() throws Exception {
            state.snapshot();
            return FutureUtils.runIfNotDoneAndGet(
                            backend.snapshot(
                                    1,
                                    1,
                                    new MemCheckpointStreamFactory(1 << 24),
                                    CheckpointOptions.forCheckpointWithDefaultLocation()))
                    .getJobManagerOwnedSnapshot();
        }

        @Override
        public void close() {
            state.close();
            backend.dispose();
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void nothingIsLostOrRepeatedThroughCheckpointsAndRescaling(long seed) throws Exception {
        Random random = new Random(seed);
        Map<Key, Long> model = new HashMap<>();
        List<KeyedStateHandle> handles = List.of();
        long closed = 0;
        for (int parallelism : new int[] {1, 3, 2, 5, 1}) {
            List<KeyedStateHandle> next = new ArrayList<>();
            long through = closed + random.nextInt(3);
            for (int index = 0; index < parallelism; index++) {
                KeyGroupRange groups =
                        KeyGroupRangeAssignment.computeKeyGroupRangeForOperatorIndex(
                                KEY_GROUPS, parallelism, index);
                try (Subtask subtask = new Subtask(SPEC, groups, handles)) {
                    assertThat(subtask.state.removedThrough(groups.getStartKeyGroup()))
                            .isEqualTo(handles.isEmpty() ? Long.MIN_VALUE : closed);
                    for (int batch = 0; batch < 20; batch++) {
                        subtask.append(randomRows(random, groups, closed, model));
                        if (random.nextInt(5) == 0) {
                            subtask.checkpoint();
                        }
                    }
                    assertThat(subtask.removeThrough(through))
                            .containsExactlyInAnyOrderElementsOf(remove(model, groups, through));
                    next.add(subtask.checkpoint());
                }
            }
            handles = next;
            closed = through;
        }
        try (Subtask last = new Subtask(SPEC, ALL_GROUPS, handles)) {
            assertThat(last.removeThrough(Long.MAX_VALUE))
                    .isNotEmpty()
                    .containsExactlyInAnyOrderElementsOf(remove(model, ALL_GROUPS, Long.MAX_VALUE));
            last.checkpoint();
            assertThat(last.backend.numKeyValueStateEntries())
                    .as("only the headers remain")
                    .isEqualTo(KEY_GROUPS);
        }
    }

    private static List<RowData> randomRows(
            Random random, KeyGroupRange groups, long after, Map<Key, Long> model) {
        long first = after + 1 + random.nextInt(4);
        return Stream.generate(() -> new Key(first + random.nextInt(2), random.nextInt(100)))
                .filter(key -> groups.contains(key.group()))
                .limit(1 + random.nextInt(40))
                .map(
                        key -> {
                            long value = random.nextInt(1000);
                            model.merge(key, value, Long::sum);
                            return key.row(value);
                        })
                .toList();
    }

    private static List<String> remove(Map<Key, Long> model, KeyGroupRange groups, long through) {
        List<Key> keys =
                model.keySet().stream()
                        .filter(key -> key.time() <= through && groups.contains(key.group()))
                        .toList();
        return keys.stream().map(key -> RowText.of(key.row(model.remove(key)), SCHEMA)).toList();
    }

    @Test
    void eachKeyGroupKeepsItsOwnTimeUnlessItWasDrained() throws Exception {
        long[] times = {5, 9, Long.MAX_VALUE};
        List<KeyedStateHandle> handles = new ArrayList<>();
        for (int group = 0; group < times.length; group++) {
            try (Subtask subtask = new Subtask(SPEC, KeyGroupRange.of(group, group), List.of())) {
                subtask.removeThrough(times[group]);
                handles.add(subtask.checkpoint());
            }
        }

        try (Subtask joined = new Subtask(SPEC, ALL_GROUPS, handles)) {
            assertThat(IntStream.range(0, 3).mapToLong(joined.state::removedThrough))
                    .containsExactly(5L, 9L, Long.MIN_VALUE);
            joined.removeThrough(7);
            assertThat(IntStream.range(0, 3).mapToLong(joined.state::removedThrough))
                    .containsExactly(7L, 9L, 7L);
        }
    }

    @Test
    void updatesOfTheSameKeysDoNotPileUp() throws Exception {
        List<RowData> rows = IntStream.range(0, 50).mapToObj(id -> new Key(1, id).row(1)).toList();
        try (Subtask subtask = new Subtask(SPEC, ALL_GROUPS, List.of())) {
            subtask.append(rows);
            long once = subtask.checkpoint().getStateSize();
            for (int batch = 1; batch < 200; batch++) {
                subtask.append(rows);
            }

            assertThat(subtask.checkpoint().getStateSize()).isLessThan(4 * once);
            assertThat(subtask.removeThrough(1))
                    .hasSize(50)
                    .allMatch(row -> row.endsWith(", 200)"));
        }
    }

    @Test
    void stateThatMeansSomethingElseIsRefused() throws Exception {
        KeyedStateHandle handle;
        try (Subtask subtask = new Subtask(SPEC, ALL_GROUPS, List.of())) {
            handle = subtask.checkpoint();
        }
        TableStateSpec changed =
                new TableStateSpec(SPEC.name(), SCHEMA, List.of(Reduction.MAX), "maxima by key");

        assertThatThrownBy(() -> new Subtask(changed, ALL_GROUPS, List.of(handle)))
                .isInstanceOf(StateMigrationException.class)
                .hasMessageContainingAll("sums by key", "maxima by key", "new uid");
    }

    @ParameterizedTest
    @CsvSource({"3, format version 2", "7, key hash version 2"})
    void aLaterVersionIsRefused(int versionByte, String message) {
        byte[] header = new StateHeader(0, "").toBytes();
        header[versionByte]++;

        assertThatThrownBy(() -> StateHeader.read(header)).hasMessageContaining(message);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 128, 32_768})
    void flinkAssignsEachRepresentativeToItsKeyGroup(int keyGroups) {
        assertThat(
                        Arrays.stream(KeyGroups.representatives(keyGroups))
                                .map(
                                        key ->
                                                KeyGroupRangeAssignment.assignToKeyGroup(
                                                        key, keyGroups))
                                .toArray())
                .isEqualTo(IntStream.range(0, keyGroups).toArray());
    }
}
