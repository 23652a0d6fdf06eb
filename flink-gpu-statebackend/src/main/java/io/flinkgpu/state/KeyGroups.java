package io.flinkgpu.state;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/** Ties our key groups to Flink's, which knows a key group only by the keys that hash to it. */
@Internal
public final class KeyGroups {
    private KeyGroups() {}

    /** For each key group, the least non-negative integer that Flink assigns to it. */
    public static int[] representatives(int keyGroups) {
        int[] keys = new int[keyGroups];
        Arrays.fill(keys, -1);
        for (int key = 0, found = 0; found < keyGroups; key++) {
            int group = KeyGroupRangeAssignment.assignToKeyGroup(key, keyGroups);
            if (keys[group] < 0) {
                keys[group] = key;
                found++;
            }
        }
        return keys;
    }

    /** A table's rows on the heap, in the order of their key groups and else as they were. */
    public static final class Sorted {
        /** Flink spills a record of over 5 MiB to disk. */
        private static final long MAX_PIECE_BYTES = 4 << 20;

        private final HostTable rows;
        private final int[] starts;

        public Sorted(Engine engine, GpuTable table, int keyGroupColumn, int keyGroups) {
            Grouping grouping =
                    Grouping.of(
                            table.rowCount(),
                            keyGroups,
                            engine.download(table, keyGroupColumn)::getInt);
            try (GpuTable sorted = grouping.gather(engine, table, 0, table.rowCount())) {
                rows = sorted.toHost();
            }
            starts = grouping.starts();
        }

        public HostTable rows() {
            return rows;
        }

        /** The rows of these key groups, in pieces that are small enough to send or to store. */
        public List<HostTable> pieces(KeyGroupRange range) {
            int from = starts[range.getStartKeyGroup()];
            int to = starts[range.getEndKeyGroup() + 1];
            return from == to ? List.of() : rows.slice(from, to).split(MAX_PIECE_BYTES);
        }
    }
}
