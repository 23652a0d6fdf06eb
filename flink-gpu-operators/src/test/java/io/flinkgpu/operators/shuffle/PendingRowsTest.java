package io.flinkgpu.operators.shuffle;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.testing.TestEngine;
import org.junit.jupiter.api.Test;

class PendingRowsTest {
    private final Engine engine = Engines.get(TestEngine.configuration());

    private static HostTable numbers(int from, int to) {
        return HostTable.of(HostColumn.ofInts(Indexes.range(from, to)));
    }

    private HandedOverRows handedOver(int from, int to, int... rows) {
        GpuTable table = engine.load(numbers(from, to));
        int[] order = new int[1 + rows.length];
        System.arraycopy(rows, 0, order, 1, rows.length);
        return new HandedOverRows(table, table.sizeInBytes(), order, 1, order.length);
    }

    @Test
    void rowsKeepTheirOrderWhicheverWayTheyCame() {
        try (PendingRows pending = new PendingRows()) {
            pending.add(handedOver(10, 20, 1, 7));
            pending.add(numbers(0, 2));
            pending.add(handedOver(20, 22, 0, 1));
            pending.add(numbers(2, 3));

            try (GpuTable all = pending.toTable(engine)) {
                assertThat(engine.downloadInts(all, 0)).containsExactly(11, 17, 0, 1, 20, 21, 2);
            }
        }
    }

    @Test
    void aWholeTableIsNotCopied() {
        try (PendingRows pending = new PendingRows()) {
            HandedOverRows whole = handedOver(0, 3, 0, 1, 2);
            pending.add(whole);

            try (GpuTable all = pending.toTable(engine)) {
                assertThat(all).isSameAs(whole.table());
            }
        }
    }
}
