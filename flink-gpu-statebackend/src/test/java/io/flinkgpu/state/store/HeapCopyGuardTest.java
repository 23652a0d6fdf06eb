package io.flinkgpu.state.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.concurrent.RunnableFuture;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.checkpoint.CheckpointFailureReason;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.state.CheckpointStorageLocationReference;
import org.junit.jupiter.api.Test;

class HeapCopyGuardTest {
    private static final long MIB = 1 << 20;

    private final HeapCopyGuard.Heap heap = new HeapCopyGuard.Heap(1000 * MIB);
    private final HeapCopyGuard left = new HeapCopyGuard("left", true, heap);
    private final HeapCopyGuard right = new HeapCopyGuard("right", true, heap);

    @Test
    void stateThatCompressesWellIsNeverRefusedAndItsWarningEnds() {
        left.update(0, 0, 5000 * MIB);
        assertThat(left.warning().orElseThrow()).contains("may take 5,000.0 MiB", "1,000.0 MiB");

        for (long copied = 0; copied < 5000 * MIB; copied += 100 * MIB) {
            left.checkBeforeCopy(copied / 20, copied, 5000 * MIB - copied);
        }
        assertThat(left.warning()).isEmpty();

        // The ratio outlives the copies that it was measured on.
        left.update(0, 0, 6000 * MIB);
        assertThat(left.warning()).isEmpty();
        left.update(0, 0, 8000 * MIB);
        assertThat(left.warning().orElseThrow()).contains("may take 400.0 MiB");
    }

    @Test
    void statesShareTheHeapUntilTheyClose() {
        left.update(550 * MIB, 800 * MIB, 0);
        right.checkBeforeCopy(299 * MIB, 598 * MIB, 100 * MIB);

        assertThatThrownBy(() -> right.checkBeforeCopy(300 * MIB, 600 * MIB, 100 * MIB))
                .hasMessageContainingAll(
                        "`right`",
                        "take 850.0 MiB of its heap of 1,000.0 MiB",
                        "about 900.0 MiB, of which 350.0 MiB are this state's",
                        "state.backend.type: io.flinkgpu.state.GpuStateBackendFactory");
        // Neither a batch nor a checkpoint without new chunks takes more heap.
        right.update(300 * MIB, 600 * MIB, 9000 * MIB);
        left.checkBeforeCopy(550 * MIB, 800 * MIB, 0);

        left.close();
        right.checkBeforeCopy(300 * MIB, 600 * MIB, 10 * MIB);
        assertThat(right.warning()).isEmpty();
    }

    @Test
    void theWarningIsLoggedAgainOnlyAfterAClearDrop() {
        HeapCopyGuard.Usage tight = new HeapCopyGuard.Usage(0, 0, 400 * MIB);
        HeapCopyGuard.Usage less = new HeapCopyGuard.Usage(0, 0, 200 * MIB);

        heap.replace(HeapCopyGuard.Usage.NONE, tight);
        assertThat(heap.becameTight()).isTrue();
        heap.replace(tight, less);
        heap.replace(less, tight);
        assertThat(heap.becameTight()).isFalse();
        heap.replace(tight, HeapCopyGuard.Usage.NONE);
        heap.replace(HeapCopyGuard.Usage.NONE, tight);
        assertThat(heap.becameTight()).isTrue();
    }

    @Test
    void withoutCheckpointsASavepointThatCannotFitIsRefusedAtHalfOfTheHeap() {
        HeapCopyGuard saved = new HeapCopyGuard("saved", false, heap);
        // A state whose compression is unknown does not count against the savepoint.
        left.update(0, 0, 9000 * MIB);

        saved.checkBeforeCopy(499 * MIB, 998 * MIB, 2000 * MIB);
        saved.checkBeforeCopy(800 * MIB, 1600 * MIB, 100 * MIB);
        assertThatThrownBy(() -> saved.checkBeforeCopy(500 * MIB, 1000 * MIB, 2000 * MIB))
                .hasMessageContaining("`saved` does not fit the heap");
    }

    @Test
    void onlyARefusedSavepointFailsLaterInsteadOfFailingItsTask() throws Exception {
        Throwable refusal = catchThrowable(() -> left.checkBeforeCopy(900 * MIB, 900 * MIB, MIB));
        CheckpointException refused = declined(refusal);
        CheckpointException other = declined(new IllegalStateException());
        CheckpointOptions checkpoint = CheckpointOptions.forCheckpointWithDefaultLocation();
        CheckpointOptions savepoint =
                new CheckpointOptions(
                        SavepointType.savepoint(SavepointFormatType.CANONICAL),
                        CheckpointStorageLocationReference.getDefault());

        RunnableFuture<?> later =
                HeapCopyGuard.failOnlyTheSavepoint(refused, savepoint).getKeyedStateManagedFuture();
        later.run();

        assertThatThrownBy(later::get).rootCause().isSameAs(refusal);
        assertThatThrownBy(() -> HeapCopyGuard.failOnlyTheSavepoint(refused, checkpoint))
                .isSameAs(refused);
        assertThatThrownBy(() -> HeapCopyGuard.failOnlyTheSavepoint(other, savepoint))
                .isSameAs(other);
    }

    private static CheckpointException declined(Throwable cause) {
        return new CheckpointException(CheckpointFailureReason.CHECKPOINT_DECLINED, cause);
    }
}
