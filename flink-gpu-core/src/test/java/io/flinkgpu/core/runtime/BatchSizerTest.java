package io.flinkgpu.core.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.GpuOptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import org.apache.flink.configuration.Configuration;
import org.junit.jupiter.api.Test;

/** Feeds a sizer made-up times, so nothing here depends on the clock. */
class BatchSizerTest {
    private static final BatchLimits LIMITS = BatchLimits.of(new Configuration());
    private static final Duration TARGET = GpuOptions.BATCH_TARGET_TIME.defaultValue();
    private static final int FULL = LIMITS.maxRows();

    private BatchSizer sizer = sizer(TARGET, Duration.ofMinutes(10), false);

    /** Returns the sizer of a job with a checkpoint each second. */
    private static BatchSizer sizer(Duration target, Duration timeout, boolean mayTurnSlow) {
        return new BatchSizer(LIMITS, target, Duration.ofSeconds(1), timeout, () -> mayTurnSlow);
    }

    private static double quick(int rows) {
        return 0.01 + rows * 1e-7;
    }

    private static double slow(int rows) {
        return rows * 0.002;
    }

    /** Runs this many batches, each at the current row limit, and returns their sizes. */
    private List<Integer> run(int batches, IntToDoubleFunction secondsOfRows) {
        List<Integer> sizes = new ArrayList<>();
        while (sizes.size() < batches) {
            int rows = sizer.rows();
            sizes.add(rows);
            sizer.record(rows, (long) (1e9 * secondsOfRows.applyAsDouble(rows)));
        }
        return sizes;
    }

    @Test
    void aQuickJobReachesFullSizeWithItsFifthBatch() {
        assertThat(run(6, BatchSizerTest::quick))
                .containsExactly(1024, 4096, 16_384, 65_536, FULL, FULL);
    }

    @Test
    void aPauseOfSecondsShrinksNoBatch() {
        run(1, rows -> 3);
        run(4, BatchSizerTest::quick);
        assertThat(sizer.rows()).isEqualTo(FULL);
        run(1, BatchSizerTest::quick);
        run(1, rows -> 3);

        assertThat(run(3, BatchSizerTest::quick)).containsOnly(FULL);
    }

    @Test
    void batchesAreFullAgainSoonAfterALongStall() {
        run(5, BatchSizerTest::quick);
        run(1, rows -> 30);

        assertThat(run(8, BatchSizerTest::quick)).startsWith(4369, 8738).endsWith(FULL);
    }

    @Test
    void backPressureAndSmallInputsShrinkNoBatch() {
        run(5, BatchSizerTest::quick);
        assertThat(run(10, rows -> 0.9)).containsOnly(FULL);
        sizer.record(3, 10_000_000);

        assertThat(sizer.rows()).isEqualTo(FULL);
    }

    @Test
    void theQueueLimitGrowsWithProcessedRowsUpToTheTargetTime() {
        assertThat(sizer.maxQueuedRows(1024)).isEqualTo(3 * 1024);
        assertThat(sizer.maxQueuedRows(FULL)).isZero();
        run(3, BatchSizerTest::quick);
        assertThat(sizer.maxQueuedRows(FULL)).isEqualTo(1024 + 4096);

        run(500, rows -> 0.1);
        assertThat(sizer.maxQueuedRows(FULL)).isBetween(9L * FULL, 10L * FULL);
        run(1, BatchSizerTest::slow);
        assertThat(sizer.maxQueuedRows(FULL)).isZero();
    }

    @Test
    void aQueueHoldsAQuarterOfTheIntervalOrThreeBatchesButAtMostTheTargetTime() {
        run(1000, rows -> 0.01);
        assertThat(sizer.maxRowsBeforeBarrier()).isCloseTo(25L * FULL, withinPercentage(1));
        run(100, rows -> 0.2);
        assertThat(sizer.maxRowsBeforeBarrier()).isCloseTo(3L * FULL, withinPercentage(1));
        run(100, rows -> 0.5);
        assertThat(sizer.maxRowsBeforeBarrier()).isCloseTo(2L * FULL, withinPercentage(1));
    }

    @Test
    void aLongIntervalLeavesAQueueTheTargetTime() {
        Duration timeout = Duration.ofMinutes(10);
        sizer = new BatchSizer(LIMITS, TARGET, Duration.ofMinutes(3), timeout, () -> false);
        run(1000, rows -> 0.01);

        assertThat(sizer.maxRowsBeforeBarrier()).isCloseTo(100L * FULL, withinPercentage(1));
    }

    @Test
    void oneLargeBatchDoesNotLetManyWindowsQueueLater() {
        run(6, BatchSizerTest::quick);
        for (int window = 0; window < 100; window++) {
            sizer.record(1000, 100_000_000);
        }

        assertThat(sizer.maxRowsBeforeBarrier()).isCloseTo(3000, withinPercentage(5));
    }

    /** Models a task that waits for a checkpoint's upload. */
    @Test
    void aPauseOfASecondEveryTwoSecondsShrinksNoBatchAndNoQueue() {
        run(1000, BatchSizerTest::quick);
        for (int checkpoint = 0; checkpoint < 10; checkpoint++) {
            run(1, rows -> 1 + quick(rows));

            assertThat(sizer.maxQueuedRows(FULL)).isEqualTo(3L * FULL);
            assertThat(sizer.maxRowsBeforeBarrier()).isGreaterThanOrEqualTo(3L * FULL - 1);
            assertThat(run(27, BatchSizerTest::quick)).containsOnly(FULL);
        }
    }

    /** Models a sender that waits for the pauses of two receivers in turn. */
    @Test
    void batchesAreFullAgainSoonAfterTwoPausesInARow() {
        run(50, BatchSizerTest::quick);
        run(2, rows -> 1 + quick(rows));

        assertThat(run(3, BatchSizerTest::quick)).allMatch(rows -> rows > FULL / 3).endsWith(FULL);
    }

    @Test
    void onlyThreeBatchesWaitForATaskThatMayTurnSlow() {
        sizer = sizer(TARGET, Duration.ofMinutes(1), true);
        run(100, BatchSizerTest::quick);

        assertThat(sizer.maxQueuedRows(15_000)).isEqualTo(45_000);
    }

    @Test
    void rowsThatTurnSlowGetSmallBatchesAtOnce() {
        run(5, BatchSizerTest::quick);
        run(1, BatchSizerTest::slow);

        assertThat(run(50, BatchSizerTest::slow))
                .allSatisfy(rows -> assertThat(rows).isBetween(200, 600));
    }

    @Test
    void aShortTimeoutMakesBatchesShorter() {
        sizer = sizer(TARGET, Duration.ofSeconds(10), false);

        assertThat(run(50, BatchSizerTest::slow)).startsWith(20).allMatch(rows -> rows <= 130);
    }

    @Test
    void aFixedCostAboveTheTargetStillLeadsToFullBatches() {
        assertThat(run(20, rows -> 2)).allMatch(rows -> rows > 200).endsWith(FULL, FULL);
    }

    /** Models a receiver in another TaskManager, which buffers a batch before it processes it. */
    @Test
    void batchesStayBoundedWhenTheirTimeShowsOneBatchLate() {
        int[] previous = {0};

        List<Integer> sizes =
                run(
                        200,
                        rows -> {
                            double seconds = slow(previous[0]);
                            previous[0] = rows;
                            return seconds;
                        });

        assertThat(sizes).allSatisfy(rows -> assertThat(rows).isBetween(100, 4096));
    }

    @Test
    void batchesOfRowsThatMayTurnSlowAreCappedByTheTimeout() {
        sizer = sizer(TARGET, Duration.ofMinutes(1), true);

        assertThat(run(10, BatchSizerTest::quick)).endsWith(15_000, 15_000);
    }

    @Test
    void withoutATargetEachBatchIsFull() {
        sizer = sizer(Duration.ZERO, Duration.ofMinutes(1), true);

        assertThat(run(3, BatchSizerTest::slow)).containsOnly(FULL);
    }
}
