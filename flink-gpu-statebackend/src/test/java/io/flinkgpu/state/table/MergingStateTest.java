package io.flinkgpu.state.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.Sums;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.testing.internal.RowText;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.StateMigrationException;
import org.apache.flink.util.function.FunctionWithException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MergingStateTest {
    @TempDir Path folder;

    @Test
    void eachKeyGroupKeepsItsOwnTimeUnlessItWasDrained() throws Exception {
        Subtask.Site site = Subtask.Site.roomy(folder, Subtask.Backend.HEAP);
        long[] times = {5, 9, Long.MAX_VALUE};
        List<KeyedStateHandle> handles = new ArrayList<>();
        for (int group = 0; group < times.length; group++) {
            try (Subtask<MergingState> subtask =
                    site.open(Sums::open, KeyGroupRange.of(group, group), List.of())) {
                Sums.removeThrough(subtask.state, times[group]);
                handles.add(subtask.checkpoint());
            }
        }

        try (Subtask<MergingState> joined = site.open(Sums::open, Subtask.ALL_GROUPS, handles)) {
            assertThat(IntStream.range(0, 3).mapToLong(joined.state::removedThrough))
                    .containsExactly(5L, 9L, Long.MIN_VALUE);
            Sums.removeThrough(joined.state, 7);
            assertThat(IntStream.range(0, 3).mapToLong(joined.state::removedThrough))
                    .containsExactly(7L, 9L, 7L);
        }
    }

    @Test
    void aForgottenHorizonTakesNewRowsAndNeverBringsOldOnesBack() throws Exception {
        Subtask.Site site = Subtask.Site.roomy(folder, Subtask.Backend.HEAP);
        FunctionWithException<StateContext, MergingState, Exception> forgetting =
                context -> MergingState.open(Sums.SPEC.forgettingHorizon(), context);
        KeyedStateHandle handle;
        try (Subtask<MergingState> first = site.open(forgetting)) {
            // Most of the piece stays alive, so that it still holds the removed row.
            first.state.append(
                    HostTable.of(
                            Sums.SCHEMA,
                            LongStream.range(5, 15)
                                    .mapToObj(time -> Sums.row(time, 0, 100))
                                    .toList()));
            assertThat(Sums.removeThrough(first.state, 5)).hasSize(1);
            handle = first.checkpoint();
        }
        try (Subtask<MergingState> second =
                site.open(forgetting, Subtask.ALL_GROUPS, List.of(handle))) {
            assertThat(second.state.removedThrough(0)).isEqualTo(Long.MIN_VALUE);
            second.state.append(Sums.ones(5, 1));
            handle = second.checkpoint();
        }
        try (Subtask<MergingState> third =
                site.open(forgetting, Subtask.ALL_GROUPS, List.of(handle))) {
            assertThat(Sums.removeThrough(third.state, 5))
                    .singleElement()
                    .asString()
                    .endsWith(", 1)");
            assertThat(Sums.removeThrough(third.state, 20)).hasSize(9);
        }
    }

    /** In the second case, each batch fills several chunks. */
    @ParameterizedTest
    @CsvSource({"1m, 50", "4k, 400"})
    void updatesOfTheSameKeysDoNotPileUp(String chunk, int keys) throws Exception {
        try (Subtask<MergingState> subtask =
                Subtask.Site.of(folder, Subtask.Backend.HEAP, "64m", "64m", chunk)
                        .open(Sums::open)) {
            subtask.state.append(Sums.ones(1, keys));
            long once = subtask.checkpoint().getStateSize();
            for (int batch = 1; batch < 100; batch++) {
                subtask.state.append(Sums.ones(1, keys));
            }

            assertThat(subtask.checkpoint().getStateSize()).isLessThan(4 * once);
            assertThat(Sums.removeThrough(subtask.state, 1))
                    .hasSize(keys)
                    .allMatch(row -> row.endsWith(", 100)"));
        }
    }

    /**
     * The cases are one window in one key group, one window in many key groups, and many windows in
     * every piece.
     */
    @ParameterizedTest
    @CsvSource({"1, 16", "1, 1", "300, 1"})
    void aLargeStateComesOutInBoundedSteps(int times, int keyStride) throws Exception {
        int keys = 12_000;
        Random random = new Random(1);
        List<RowData> rows =
                IntStream.range(0, keys)
                        .mapToObj(
                                key -> Sums.row(1000L * random.nextInt(times), key * keyStride, 1))
                        .toList();
        List<String> found = new ArrayList<>();

        try (Subtask<MergingState> subtask =
                Subtask.Site.of(folder, Subtask.Backend.ROCKSDB, "8k", "8k", "4k")
                        .open(Sums::open)) {
            for (int from = 0; from < keys; from += 100) {
                subtask.state.append(HostTable.of(Sums.SCHEMA, rows.subList(from, from + 100)));
            }
            subtask.state.removeThrough(
                    Long.MAX_VALUE,
                    table -> {
                        assertThat(table.sizeInBytes()).isLessThan(20 * 4096);
                        found.addAll(RowText.of(table));
                    });
        }

        assertThat(Items.sorted(found))
                .isEqualTo(Items.sorted(RowText.of(HostTable.of(Sums.SCHEMA, rows))));
    }

    @Test
    void stateThatMeansSomethingElseIsRefused() throws Exception {
        Subtask.Site site = Subtask.Site.roomy(folder, Subtask.Backend.HEAP);
        KeyedStateHandle handle;
        try (Subtask<MergingState> subtask = site.open(Sums::open)) {
            handle = subtask.checkpoint();
        }
        TableStateSpec changed =
                TableStateSpec.of(
                        Sums.SPEC.name(), Sums.SCHEMA, List.of(Reduction.MAX), "maxima by key");

        assertThatThrownBy(
                        () ->
                                site.open(
                                        context -> MergingState.open(changed, context),
                                        Subtask.ALL_GROUPS,
                                        List.of(handle)))
                .isInstanceOf(StateMigrationException.class)
                .hasMessageContainingAll("sums by key", "maxima by key", "new uid");
    }

    @Test
    void aRowOfAnotherSubtaskIsRefused() throws Exception {
        try (Subtask<MergingState> subtask =
                Subtask.Site.roomy(folder, Subtask.Backend.HEAP)
                        .open(Sums::open, KeyGroupRange.of(0, 1), List.of())) {
            assertThatThrownBy(() -> subtask.state.append(Sums.ones(1, 3)))
                    .hasMessageContaining("key group 2");
        }
    }
}
