package io.flinkgpu.state.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class KeyGroupsTest {
    @ParameterizedTest
    @ValueSource(ints = {1, 128, 32_768})
    void flinkAssignsEachRepresentativeToItsKeyGroup(int keyGroups) {
        assertThat(
                        Arrays.stream(KeyGroups.representatives(keyGroups))
                                .map(
                                        key ->
                                                KeyGroupRangeAssignment.assignToKeyGroup(
                                                        key, keyGroups))
                                .toArray())
                .isEqualTo(IntStream.range(0, keyGroups).toArray());
    }
}
