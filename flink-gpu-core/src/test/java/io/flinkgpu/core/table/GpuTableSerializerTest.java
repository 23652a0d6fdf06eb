package io.flinkgpu.core.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.junit.jupiter.api.Test;

class GpuTableSerializerTest {
    private final GpuTableSerializer serializer = new GpuTableSerializer();

    @Test
    void tablesOfAnySchemaSurviveTheWire() throws IOException {
        RandomData data = new RandomData(1);
        for (int round = 0; round < 100; round++) {
            HostTable table =
                    data.table(
                            round % 3 == 0 ? RandomData.ALL_TYPES : data.schema(3),
                            data.random().nextInt(20));
            DataOutputSerializer wire = new DataOutputSerializer(64);
            try (GpuTable resident = TestEngine.get().load(table)) {
                assertThat(serializer.copy(resident)).isSameAs(resident);
                serializer.serialize(resident, wire);
            }
            HostTable read =
                    serializer.deserialize(new DataInputDeserializer(wire.getCopyOfBuffer()));

            assertThat(read.schema()).isEqualTo(table.schema());
            assertThat(RowText.of(read)).isEqualTo(RowText.of(table));
        }
    }

    @Test
    void anyDamagedByteIsNoticed() {
        byte[] bytes = new TableFormat().write(new RandomData(2).table(RandomData.ALL_TYPES, 2));
        for (int at = 0; at < bytes.length; at++) {
            byte[] damaged = bytes.clone();
            damaged[at] ^= 0x10;
            assertThatThrownBy(() -> new TableFormat().read(ByteBuffer.wrap(damaged)))
                    .isInstanceOf(IOException.class)
                    .hasMessageContaining(
                            at < 4
                                    ? "not a flink-gpu table"
                                    : at < 8 ? "format version" : "checksum");
        }
    }

    @Test
    void splittingKeepsEveryRowInOrder() {
        HostTable table = new RandomData(3).table(RandomData.ALL_TYPES, 300);
        List<HostTable> pieces = table.split(4096);

        assertThat(pieces).hasSizeGreaterThan(1).allMatch(piece -> piece.sizeInBytes() <= 4096);
        assertThat(RowText.of(HostTable.concatenate(pieces))).isEqualTo(RowText.of(table));
    }
}
