package io.flinkgpu.benchmarks.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ReadHistoryTest {
    private final ReadHistory history = new ReadHistory();

    @Test
    void theCostOfAnEventLeavesOutTheStartAndTheEndOfTheJob() {
        history.add(0, 0);
        history.add(1000, 9000);
        history.add(1500, 10_000);
        history.add(2000, 11_000);
        history.add(2000, 20_000);

        assertThat(history.secondsPerEventInSecondHalf()).hasValue(0.002);
    }

    @Test
    void aShortRunGivesNoCost() {
        assertThat(history.secondsPerEventInSecondHalf()).isEmpty();
        history.add(1000, 9000);
        history.add(2000, 9010);

        assertThat(history.secondsPerEventInSecondHalf()).isEmpty();
    }
}
