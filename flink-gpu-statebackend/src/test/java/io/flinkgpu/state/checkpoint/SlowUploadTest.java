package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.Subtask;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.testing.process.Await;
import java.io.InterruptedIOException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.junit.jupiter.api.Test;

/** What a slow upload does to the task and to later checkpoints. */
class SlowUploadTest extends CheckpointTestBase {
    /** Starts an upload on a thread, and returns once it is stuck in its first write. */
    private Thread startStuckUpload(Semaphore gate) throws Exception {
        storage.hook =
                () -> {
                    try {
                        gate.acquire();
                        gate.release();
                    } catch (InterruptedException e) {
                        throw new InterruptedIOException();
                    }
                };
        coordinator.trigger(null);
        Thread upload = new Thread(coordinator.uploads.get(0).future());
        upload.start();
        Await.until("the upload writes", gate::hasQueuedThreads);
        return upload;
    }

    @Test
    void aConcurrentCheckpointWaitsForTheEarlierOneAndReusesItsFiles() throws Exception {
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            Semaphore gate = new Semaphore(0);
            Thread first = startStuckUpload(gate);
            fill(subtask, 10, 12);
            SteppedCoordinator<Void>.Checkpoint later = coordinator.trigger(null);
            Thread second = new Thread(coordinator.uploads.get(1).future());
            second.start();
            Await.until(
                    "the second upload waits",
                    () -> second.getState() == Thread.State.TIMED_WAITING);
            gate.release();
            first.join();
            coordinator.advance(coordinator.uploads.get(0));
            coordinator.notifications.remove(0).run();
            second.join();
            coordinator.settle();

            assertThat(coordinator.retained).containsExactly(later);
            assertThat(later.handles.get(0).getCheckpointedSize())
                    .isLessThan(later.handles.get(0).getStateSize() / 5);
        }
    }

    @Test
    void aSlowUploadHoldsTheTaskUpUntilItEnds() throws Exception {
        site.config().set(GpuOptions.STATE_WRITE_BEHIND, MemorySize.parse("200k"));
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            Semaphore gate = new Semaphore(0);
            Thread upload = startStuckUpload(gate);
            fill(subtask, 10, 13);
            assertThat(subtask.state.metrics().uploadWait.getCount()).isZero();

            Thread task = Thread.currentThread();
            FutureTask<Void> releasing =
                    new FutureTask<>(
                            () -> {
                                Await.until(
                                        "the task is held up",
                                        () ->
                                                Stream.of(task.getStackTrace())
                                                                .anyMatch(
                                                                        frame ->
                                                                                frame.getMethodName()
                                                                                        .equals(
                                                                                                "awaitUploads"))
                                                        && task.getState()
                                                                == Thread.State.TIMED_WAITING);
                                gate.release();
                                return null;
                            });
            new Thread(releasing).start();
            fill(subtask, 13, 20);
            releasing.get();
            upload.join();

            assertThat(subtask.state.metrics().uploadWait.getCount()).isPositive();
            coordinator.settle();
            assertThat(coordinator.retained).hasSize(1);
        }
    }

    @Test
    void aStateClosesWhileItsUploadIsStuckAndTheCancelLeavesNoFile() throws Exception {
        settings(100_000, LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED);
        Thread upload;
        try (Subtask<IndexedState> subtask = open()) {
            fill(subtask, 0, 10);
            upload = startStuckUpload(new Semaphore(0));
        }
        coordinator.stop();
        upload.join();

        assertThat(storage.files()).isEmpty();
    }
}
