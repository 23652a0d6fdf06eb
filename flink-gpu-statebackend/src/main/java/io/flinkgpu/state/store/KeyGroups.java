package io.flinkgpu.state.store;

import java.util.Arrays;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/**
 * Maps our key groups to Flink's. Flink selects a key group only through a key that hashes to it,
 * so each key group has one integer key that represents it.
 */
@Internal
public final class KeyGroups {
    private KeyGroups() {}

    /** Returns, for each key group, the least non-negative integer that Flink assigns to it. */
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
