package io.flinkgpu.state.store;

import java.util.Arrays;
import org.apache.flink.annotation.Internal;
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
}
