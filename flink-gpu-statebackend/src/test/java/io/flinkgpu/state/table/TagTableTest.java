package io.flinkgpu.state.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares a {@link TagTable} with a map from each tag to its runs, the newest first. */
class TagTableTest {
    private record Run(long place, int rows) {}

    @TempDir Path folder;

    private final Random random = new Random(1);
    private final Map<Long, List<Run>> model = new HashMap<>();
    private final Set<Run> alive = new HashSet<>();

    /** Provides the table's memory. Its own state stays empty. */
    private Subtask<IndexedState> subtask;

    private TagTable table;
    private long nextPlace;

    private void open(String hostBudget) throws Exception {
        subtask =
                Subtask.Site.of(folder, Subtask.Backend.HEAP, "1m", hostBudget, "64k")
                        .open(Items.TEXTS::open);
        table =
                new TagTable(
                        subtask.state.chunks.placement(),
                        (place, rows) -> alive.contains(new Run(place, rows)),
                        0);
    }

    @AfterEach
    void closingFreesTheMemoryAndTheFiles() {
        try (Subtask<IndexedState> closing = subtask) {
            table.close();
            assertThat(closing.state.tiers().host().used()).isZero();
            assertThat(folder).isEmptyDirectory();
        }
    }

    private long randomTag() {
        return (random.nextLong() | 1) << TagTable.ROWS_BITS;
    }

    private Run put(long tag, int rows) {
        if (!table.hasRoomFor(1)) {
            table.grow(1);
        }
        Run run = new Run(nextPlace++, rows);
        alive.add(run);
        model.computeIfAbsent(tag, unused -> new ArrayList<>()).add(0, run);
        table.put(tag, run.place(), run.rows());
        return run;
    }

    private void rebuild() {
        try (TagTable old = table) {
            table = old.rebuilt(0);
        }
    }

    private List<Run> find(long tag) {
        List<Run> found = new ArrayList<>();
        table.prefetchSlot(tag);
        table.prefetchNode(tag);
        table.find(tag, (place, rows) -> found.add(new Run(place, rows)));
        return found;
    }

    private void assertAgreesWithModel() {
        Map<Long, List<Run>> expected = new HashMap<>();
        Map<Long, List<Run>> found = new HashMap<>();
        model.forEach(
                (tag, runs) -> {
                    expected.put(tag, runs.stream().filter(alive::contains).toList());
                    found.put(tag, find(tag));
                });
        assertThat(found).isEqualTo(expected);
        assertThat(find(randomTag())).isEmpty();
        assertThat(table.size()).isGreaterThanOrEqualTo(alive.size());
    }

    @ParameterizedTest
    @CsvSource({"1m, false", "0, true"})
    void randomPutsRemovalsAndRebuildsAgreeWithAMap(String hostBudget, boolean inFile)
            throws Exception {
        open(hostBudget);
        assertAgreesWithModel();
        long[] tags = LongStream.generate(this::randomTag).limit(600).toArray();
        List<Run> runs = new ArrayList<>();
        for (int step = 1; step <= 3000; step++) {
            if (random.nextInt(3) > 0 || runs.isEmpty()) {
                // Most tags get a few runs, and the first five get long chains.
                long tag = tags[random.nextInt(random.nextInt(4) == 0 ? 5 : tags.length)];
                runs.add(put(tag, 1 + random.nextInt(TagTable.MAX_ROWS)));
            } else {
                alive.remove(runs.remove(random.nextInt(runs.size())));
            }
            if (step % 700 == 0) {
                rebuild();
            }
            if (step % 300 == 0) {
                assertAgreesWithModel();
            }
        }
        assertThat(table.isInFile()).isEqualTo(inFile);
    }

    /** Their home is the last slot at every size, so probing also wraps around to the first. */
    @Test
    void tagsWithOneHomeSlotKeepTheirOwnRuns() throws Exception {
        open("1m");
        List<Run> runs = new ArrayList<>();
        for (long index = 1; index <= 100; index++) {
            runs.add(put(-index << TagTable.ROWS_BITS, 1));
            put(index << TagTable.ROWS_BITS, TagTable.MAX_ROWS);
        }
        assertAgreesWithModel();

        // A dead run must not hide the tags that were probed past its slot.
        runs.subList(0, 50).forEach(alive::remove);
        assertAgreesWithModel();
        assertThat(find(-101L << TagTable.ROWS_BITS)).isEmpty();
        rebuild();
        assertAgreesWithModel();
    }

    @Test
    void aNewRunTakesThePlaceOfADeadOne() throws Exception {
        open("1m");
        long tag = randomTag();
        for (int update = 0; update < 100; update++) {
            alive.clear();
            put(tag, 1);
        }
        assertAgreesWithModel();
        assertThat(table.size()).isEqualTo(1);
    }

    @Test
    void growingKeepsDeadRunsAndRebuildingDropsThem() throws Exception {
        open("1m");
        for (int index = 0; index < 100; index++) {
            put(randomTag(), 2);
        }
        alive.removeIf(run -> run.place() >= 10);

        assertThat(table.hasRoomFor(1000)).isFalse();
        table.grow(1000);
        assertThat(table.hasRoomFor(1000)).isTrue();
        assertThat(List.of(table.size(), table.rows())).containsExactly(100L, 200L);
        assertAgreesWithModel();

        rebuild();
        assertThat(List.of(table.size(), table.rows())).containsExactly(10L, 20L);
        assertAgreesWithModel();

        alive.clear();
        rebuild();
        assertThat(subtask.state.tiers().host().used()).isZero();
        assertAgreesWithModel();
    }
}
