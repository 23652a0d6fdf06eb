package io.flinkgpu.state.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.TableFormat;
import io.flinkgpu.state.Items;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.Sums;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.testing.internal.LocalKeyedState;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.util.function.ThrowingConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Damaged bytes and failing disks give errors that name the cause, and never a wrong row. */
class DamageTest {
    private static final PieceId PIECE = new PieceId(3, 3);

    @TempDir Path folder;

    /**
     * Takes a checkpoint after applying the damage. It has one piece in each key group, whose
     * number is that of the key group, and each piece has removed rows.
     */
    private KeyedStateHandle checkpointWith(ThrowingConsumer<LocalKeyedState, Exception> damage)
            throws Exception {
        try (Subtask<IndexedState> subtask = site().open(Items.TEXTS::open)) {
            subtask.state.append(Items.texts(Items.keys(0, 1000), 20));
            Items.take(subtask.state, Items.keys(0, 200));
            subtask.state.snapshot();
            damage.accept(subtask.keyed);
            return subtask.keyed.checkpoint();
        }
    }

    private Subtask.Site site() {
        return Subtask.Site.roomy(folder, Subtask.Backend.ROCKSDB);
    }

    private static PieceStore store(LocalKeyedState keyed) throws Exception {
        return new PieceStore("items", "items", keyed.backend(), Subtask.KEY_GROUPS);
    }

    private static byte[] bytesOf(LocalKeyedState keyed, PieceId id) throws Exception {
        ByteBuffer sealed = store(keyed).get(id);
        byte[] bytes = new byte[sealed.remaining()];
        sealed.get(bytes);
        return bytes;
    }

    private KeyedStateHandle checkpointWith(PieceId id, UnaryOperator<byte[]> change)
            throws Exception {
        return checkpointWith(keyed -> store(keyed).put(id, change.apply(bytesOf(keyed, id))));
    }

    private void assertRestoreFails(KeyedStateHandle handle, String... words) {
        assertThatThrownBy(
                        () ->
                                site().open(Items.TEXTS::open, Subtask.ALL_GROUPS, List.of(handle))
                                        .close())
                .hasMessageContaining("table state `items`")
                .hasMessageContainingAll(words);
    }

    private static UnaryOperator<byte[]> adding(int at, int amount) {
        return bytes -> {
            byte[] changed = bytes.clone();
            changed[at] = (byte) (changed[at] + amount);
            return changed;
        };
    }

    @Test
    void aDamagedPieceFailsTheRestore() throws Exception {
        assertRestoreFails(
                checkpointWith(PIECE, adding(100, 1)), "piece 3 of key group 3", "checksum");
        assertRestoreFails(
                checkpointWith(PIECE, bytes -> Arrays.copyOf(bytes, 10)),
                "piece 3 of key group 3",
                "damaged");
        assertRestoreFails(
                checkpointWith(PIECE.removedRows(), adding(29, 1)),
                "rows removed from piece 3 of key group 3",
                "checksum");
    }

    @Test
    void aPieceOfANewerFormatFailsTheRestore() throws Exception {
        assertRestoreFails(
                checkpointWith(PIECE, adding(4, 1)),
                "piece 3 of key group 3",
                "format version " + (PieceFormat.VERSION + 1));
    }

    @Test
    void aMissingOrMisplacedPieceFailsTheRestore() throws Exception {
        assertRestoreFails(
                checkpointWith(keyed -> store(keyed).delete(PIECE)),
                "piece 3 of key group 3",
                "missing");
        assertRestoreFails(
                checkpointWith(keyed -> store(keyed).delete(PIECE.removedRows())),
                "rows removed from piece 3",
                "missing");
        assertRestoreFails(
                checkpointWith(keyed -> store(keyed).put(PIECE, bytesOf(keyed, new PieceId(4, 4)))),
                "piece 3 of key group 3",
                "piece 4 of key group 4");
    }

    @ParameterizedTest
    @CsvSource({"3, format version 3", "7, key hash version 2", "15, checksum", "-1, missing"})
    void aBadHeaderFailsTheRestore(int changedByte, String cause) throws Exception {
        KeyedStateHandle handle =
                checkpointWith(
                        keyed -> {
                            keyed.backend()
                                    .setCurrentKey(
                                            KeyGroups.representatives(Subtask.KEY_GROUPS)[5]);
                            ValueState<byte[]> header =
                                    keyed.backend()
                                            .getPartitionedState(
                                                    VoidNamespace.INSTANCE,
                                                    VoidNamespaceSerializer.INSTANCE,
                                                    new ValueStateDescriptor<>(
                                                            "items.header",
                                                            BytePrimitiveArraySerializer.INSTANCE));
                            header.update(
                                    changedByte < 0
                                            ? null
                                            : adding(changedByte, 1).apply(header.value()));
                        });

        assertRestoreFails(handle, "the header of key group 5", cause);
    }

    @ParameterizedTest
    @EnumSource
    void anyDamagedByteOfAPieceIsNoticed(GpuOptions.Compression codec) throws IOException {
        byte[] raw = new TableFormat().write(Sums.ones(1, 20));
        byte[] sealed = PieceFormat.seal(PIECE, raw, codec);

        assertThat(PieceFormat.open(PIECE, ByteBuffer.wrap(sealed)))
                .isEqualTo(ByteBuffer.wrap(raw));
        for (int at = 0; at < sealed.length; at++) {
            byte[] damaged = adding(at, 4).apply(sealed);
            assertThatThrownBy(
                            () ->
                                    new TableFormat()
                                            .read(
                                                    PieceFormat.open(
                                                            PIECE, ByteBuffer.wrap(damaged))))
                    .isInstanceOf(IOException.class);
        }
    }

    @Test
    void aSpillFolderThatTakesNothingFailsAndLosesNoRow() throws Exception {
        Subtask.Site site =
                Subtask.Site.of(
                        Files.createDirectory(folder.resolve("spills")),
                        Subtask.Backend.HEAP,
                        "1m",
                        "30k",
                        "64k");
        try (Subtask<IndexedState> subtask = site.open(Items.TEXTS::open)) {
            subtask.state.append(Items.texts(Items.keys(0, 50), 1000));
            Files.delete(site.folder());

            assertThatThrownBy(subtask::spillFromAnotherThread)
                    .hasMessageContainingAll(site.folder().toString(), "io.tmp.dirs");
            Items.assertHolds(subtask.state, Items.keys(0, 50), 1000);
        }
    }
}
