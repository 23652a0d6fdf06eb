package io.flinkgpu.core.table;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class IndexesTest {
    @Test
    void theTrueRowsOfAnyBytesAreFound() {
        Random random = new Random(10);
        for (int rows = 0; rows < 200; rows++) {
            byte[] values = new byte[rows];
            for (int row = 0; row < rows; row++) {
                values[row] =
                        (byte)
                                (random.nextBoolean()
                                        ? 0
                                        : List.of(1, 128, 255, random.nextInt()).get(row % 4));
            }

            assertThat(Indexes.of(HostColumn.ofBytes(values).trueRows()))
                    .isEqualTo(IntStream.range(0, rows).filter(row -> values[row] != 0).toArray());
        }
    }
}
