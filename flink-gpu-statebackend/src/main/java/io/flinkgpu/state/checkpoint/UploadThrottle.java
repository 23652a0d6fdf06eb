package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.runtime.metrics.TimerGauge;

/**
 * Pushes back on a task whose state grows faster than its checkpoints can be uploaded. Otherwise
 * each checkpoint would be larger than the last, until one expires.
 *
 * <p>The task waits only while an upload is in progress, and only if its state has grown since the
 * barrier by more than each of these:
 *
 * <ul>
 *   <li>{@code gpu.state.write-behind.size};
 *   <li>what the previous upload's rate would store in three quarters of the checkpoint interval.
 *       The rest is for what the task adds between this upload's end and the next barrier;
 *   <li>half of what this upload has stored so far. So a long upload, as after a restore, slows the
 *       task and does not stop it.
 * </ul>
 *
 * <p>All sizes are before compression. Each subtask has one throttle, and it is thread-safe.
 */
final class UploadThrottle {
    /** How often a waiting task checks whether it was cancelled. */
    private static final long POLL_MILLIS = 100;

    /**
     * The longest single wait. The task must return to its mailbox, because that is where Flink
     * aborts a checkpoint whose upload hangs.
     */
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(5);

    /** One upload's progress. */
    final class Progress implements Resource {
        private final long startNanos = System.nanoTime();
        private long storedBytes;

        void advance(long bytes) {
            synchronized (UploadThrottle.this) {
                storedBytes += bytes;
                UploadThrottle.this.notifyAll();
            }
        }

        @Override
        public void close() {
            synchronized (UploadThrottle.this) {
                if (running.remove(this)) {
                    bytesPerNano =
                            (double) storedBytes / Math.max(1, System.nanoTime() - startNanos);
                    UploadThrottle.this.notifyAll();
                }
            }
        }
    }

    private final Duration interval;
    private final TimerGauge backPressure;
    private final Deque<Progress> running = new ArrayDeque<>();
    private double bytesPerNano;

    UploadThrottle(Duration interval, TimerGauge backPressure) {
        this.interval = interval;
        this.backPressure = backPressure;
    }

    /**
     * Records an upload until the result is closed.
     *
     * @param pushesBack false for a savepoint, which never holds the task up
     */
    synchronized Progress begin(boolean pushesBack) {
        Progress upload = new Progress();
        if (pushesBack) {
            running.add(upload);
        }
        return upload;
    }

    /**
     * Blocks the task's thread until the state may grow further, and returns the nanoseconds that
     * it waited.
     *
     * @param newBytes what the next checkpoint has to upload so far
     * @param writeBehindBytes the value of {@code gpu.state.write-behind.size}
     */
    synchronized long await(long newBytes, long writeBehindBytes) {
        if (newBytes <= writeBehindBytes || !isAhead(newBytes)) {
            return 0;
        }
        long start = System.nanoTime();
        backPressure.markStart();
        try (Resource stage = Stage.WRITE.enter()) {
            while (isAhead(newBytes) && System.nanoTime() - start < LONGEST_WAIT.toNanos()) {
                Cancellation.check();
                wait(POLL_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new CancelTaskException(e);
        } finally {
            backPressure.markEnd();
        }
        return System.nanoTime() - start;
    }

    private boolean isAhead(long newBytes) {
        Progress upload = running.peek();
        return upload != null
                && newBytes > bytesPerNano * 1e6 * interval.toMillis() * 3 / 4
                && newBytes > upload.storedBytes / 2;
    }
}
