package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RowText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Restores the files in {@code src/test/checkpoints}, which every later release must read. Each
 * folder has a version of the {@link Manifest}, and a chunk of several sections with nested and
 * removed rows. After a change of the format, {@code -Dflinkgpu.test.write-savepoint} adds the
 * missing folder.
 */
class StoredCheckpointTest {
    private static final Path FOLDER = Path.of("flink-gpu-statebackend/src/test/checkpoints");
    private static final String MANIFEST = "manifest";
    private static final Items ITEMS =
            Items.of(Schemas.parse("text STRING, parts ARRAY<DECIMAL(9, 2)>"));
    private static final int KEYS = 1000;
    private static final int REMOVED = 100;

    @TempDir Path scratch;

    static IntStream versions() {
        return IntStream.rangeClosed(1, Manifest.VERSION);
    }

    private static RowData row(Items.Key key) {
        int id = (int) key.first();
        Object[] parts = new Object[id % 4];
        Arrays.setAll(
                parts, part -> part == 1 ? null : DecimalData.fromUnscaledLong(id + part, 9, 2));
        return Items.row(
                key,
                id + 1,
                id % 7 == 0
                        ? null
                        : GenericRowData.of(
                                StringData.fromString("ä".repeat(id % 500)),
                                id % 5 == 0 ? null : new GenericArrayData(parts)));
    }

    private Subtask.Site site() {
        return Subtask.Site.roomy(scratch, Subtask.Backend.GPU);
    }

    @ParameterizedTest
    @MethodSource("versions")
    void theRowsAndTheHorizonRestoreAtAnyParallelism(int version) throws Exception {
        Path folder = FOLDER.resolve("v" + version);
        if (System.getProperty("flinkgpu.test.write-savepoint") != null && !Files.exists(folder)) {
            write(Files.createDirectories(folder));
        }
        Map<UUID, StreamStateHandle> files = new HashMap<>();
        for (Path file : FileUtils.listDirectory(folder)) {
            if (!file.endsWith(MANIFEST)) {
                files.put(UUID.fromString(file.getFileName().toString()), handleOf(file));
            }
        }
        KeyedStateHandle handle =
                new CheckpointHandles(UUID.randomUUID(), 1, Subtask.ALL_GROUPS)
                        .remote(handleOf(folder.resolve(MANIFEST)), files, true, Map.of());

        for (KeyGroupRange groups : List.of(Subtask.ALL_GROUPS, KeyGroupRange.of(5, 9))) {
            try (Subtask<IndexedState> subtask =
                    site().open(ITEMS::open, groups, List.of(handle))) {
                List<RowData> expected =
                        Items.keys(10, KEYS - REMOVED).stream()
                                .filter(key -> groups.contains(key.group()))
                                .map(StoredCheckpointTest::row)
                                .toList();
                assertThat(Items.sorted(Items.find(subtask.state, Items.keys(0, KEYS))))
                        .isEqualTo(
                                Items.sorted(RowText.of(HostTable.of(ITEMS.schema(), expected))));
                assertThat(((TableKeyedBackend) subtask.keyed.backend()).sequence()).isEqualTo(42);
            }
        }
    }

    private static StreamStateHandle handleOf(Path file) throws IOException {
        return new ByteStreamStateHandle(file.toString(), Files.readAllBytes(file));
    }

    private void write(Path folder) throws Exception {
        try (Resource kernels = HostKernels.inJobs();
                Subtask<IndexedState> subtask = site().open(ITEMS::open)) {
            subtask.state.append(
                    HostTable.of(
                            ITEMS.schema(),
                            Items.keys(0, KEYS).stream().map(StoredCheckpointTest::row).toList()));
            Items.remove(subtask.state, Items.keys(KEYS - REMOVED, KEYS));
            subtask.state.expireThrough(10);
            ((TableKeyedBackend) subtask.keyed.backend()).setSequence(42);
            CheckpointHandles.Content content =
                    CheckpointHandles.open(subtask.checkpoint()).orElseThrow();
            Files.copy(content.manifest().openInputStream(), folder.resolve(MANIFEST));
            for (Map.Entry<UUID, StreamStateHandle> file : content.files().entrySet()) {
                Files.copy(
                        file.getValue().openInputStream(),
                        folder.resolve(file.getKey().toString()));
            }
        }
    }
}
