package io.flinkgpu.state.store;

import io.flinkgpu.core.resource.Resource;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.checkpoint.CheckpointFailureReason;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.FlinkRuntimeException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps table state from filling the heap under the {@code hashmap} backend, where each checkpoint
 * or savepoint makes a compressed copy of the new chunks on the heap.
 *
 * <p>All table states of a TaskManager share its heap, so their guards add up their sizes. A guard
 * warns when the copies are expected to take a third of the heap. That is an estimate, so it never
 * fails a job. A guard refuses to make another copy only when those that exist take 85% of the
 * heap. It does not count the state of stock operators, or the batches in flight.
 *
 * <p>A job without periodic checkpoints can outlive a refused savepoint, but keeps the copies made
 * so far. To leave it room, the guard refuses its savepoint earlier: once the copies take half of
 * the heap, and their measured compression shows that the rest will not fit.
 *
 * <p>{@link BackendAdvice} creates one for each table state, which calls and closes it on the
 * task's thread. Any thread may read its warning.
 */
@Internal
public final class HeapCopyGuard implements Resource {
    private static final Logger LOG = LoggerFactory.getLogger(HeapCopyGuard.class);
    private static final String REMEDY =
            "Raise taskmanager.memory.task.heap.size. Or take a canonical savepoint while the state"
                    + " fits, and restore it with state.backend.type:"
                    + " io.flinkgpu.state.GpuStateBackendFactory.";

    private final String state;
    private final boolean checkpointing;
    private final Heap heap;

    /** This state's part of the heap's total. */
    private Usage own = Usage.NONE;

    /** The size of a copy over that of its rows, or 0 until the state has a copy to measure. */
    private double ratio;

    HeapCopyGuard(String state, boolean checkpointing, Heap heap) {
        this.state = state;
        this.checkpointing = checkpointing;
        this.heap = heap;
    }

    /**
     * Records the state's size, and logs a warning if the heap is getting tight. It is cheap and
     * never throws. Call it between batches, after a restore and after a checkpoint's last copy.
     *
     * @param heapBytes the size of the state's compressed copies on the heap
     * @param copiedBytes the uncompressed size of the chunks that have such a copy
     * @param uncopiedBytes the uncompressed size of the other chunks
     */
    public void update(long heapBytes, long copiedBytes, long uncopiedBytes) {
        if (copiedBytes > 0) {
            ratio = (double) heapBytes / copiedBytes;
        }
        long measured = heapBytes + (long) (uncopiedBytes * ratio);
        record(new Usage(heapBytes, measured, ratio > 0 ? measured : heapBytes + uncopiedBytes));
        if (heap.becameTight()) {
            warning().ifPresent(text -> LOG.warn("Table state `{}`: {}", state, text));
        }
    }

    /**
     * Does as {@link #update}, and throws if the heap has no room for another copy. Call it before
     * each chunk that a checkpoint copies, since one checkpoint can copy more than the heap holds.
     */
    public void checkBeforeCopy(long heapBytes, long copiedBytes, long uncopiedBytes) {
        update(heapBytes, copiedBytes, uncopiedBytes);
        Usage all = heap.total();
        boolean isFull = all.copied() >= heap.limit();
        boolean willBeFull = all.copied() >= heap.size / 2 && all.measured() > heap.limit();
        if (uncopiedBytes > 0 && (isFull || (willBeFull && !checkpointing))) {
            throw new HeapFullException(
                    String.format(
                            "Table state `%s` does not fit the heap. The hashmap backend keeps a"
                                    + " compressed copy of all checkpointed state there. The"
                                    + " TaskManager's copies take %s of its heap of %s, and would"
                                    + " grow to about %s, of which %s are this state's. The limit"
                                    + " is %s. %s",
                            state,
                            format(all.copied()),
                            format(heap.size),
                            format(all.expected()),
                            format(own.expected()),
                            format(heap.limit()),
                            REMEDY));
        }
    }

    /** Returns the warning for the user, if the copies will take a large part of the heap. */
    Optional<String> warning() {
        long all = heap.total().expected();
        if (all < heap.warningLevel()) {
            return Optional.empty();
        }
        return Optional.of(
                String.format(
                        "At the next checkpoint or savepoint, the hashmap backend's copies of this"
                                + " TaskManager's table state may take %s on the JVM's heap of %s."
                                + " Once they reach %s, the next checkpoint fails the job. %s",
                        format(all), format(heap.size), format(heap.limit()), REMEDY));
    }

    /**
     * Lets a job outlive a savepoint that a guard has refused. Flink fails a task whose snapshot
     * throws, so this moves the failure into the snapshot's asynchronous phase. Flink still fails a
     * job whose stop-with-savepoint has failed.
     *
     * @param failure what the operator's {@code snapshotState} has thrown
     * @return the result for {@code snapshotState}, which fails the savepoint
     * @throws CheckpointException {@code failure}, unless it is a guard's refusal of a savepoint
     */
    public static OperatorSnapshotFutures failOnlyTheSavepoint(
            CheckpointException failure, CheckpointOptions options) throws CheckpointException {
        Optional<HeapFullException> refusal =
                ExceptionUtils.findThrowable(failure, HeapFullException.class);
        if (refusal.isEmpty() || !options.getCheckpointType().isSavepoint()) {
            throw failure;
        }
        OperatorSnapshotFutures snapshot = new OperatorSnapshotFutures();
        snapshot.setKeyedStateManagedFuture(
                new FutureTask<>(
                        () -> {
                            // Flink ignores this reason when it counts failed checkpoints, so the
                            // job keeps running.
                            throw new CheckpointException(
                                    CheckpointFailureReason.TASK_CHECKPOINT_FAILURE, refusal.get());
                        }));
        return snapshot;
    }

    /** Takes the state out of the TaskManager's total. */
    @Override
    public void close() {
        record(Usage.NONE);
    }

    private void record(Usage now) {
        heap.replace(own, now);
        own = now;
    }

    private static String format(long bytes) {
        return String.format(Locale.ROOT, "%,.1f MiB", bytes / (double) (1 << 20));
    }

    /**
     * The bytes on the heap of one table state, or of all.
     *
     * @param copied the size of the copies that exist
     * @param measured the size with the missing copies whose compression ratio is known
     * @param expected the size with all missing copies, uncompressed where no ratio is known
     */
    record Usage(long copied, long measured, long expected) {
        static final Usage NONE = new Usage(0, 0, 0);
    }

    /** A heap's size, and the total of the table states that share it. It is thread-safe. */
    static final class Heap {
        static final Heap OF_THIS_JVM = new Heap(Runtime.getRuntime().maxMemory());

        private final long size;
        private Usage total = Usage.NONE;
        private boolean warned;

        Heap(long size) {
            this.size = size;
        }

        /**
         * Returns the most that the copies may take. A job with small batches runs out of heap at
         * about 90%, so a much lower limit would refuse jobs that work.
         */
        long limit() {
            return (long) (size * 0.85);
        }

        long warningLevel() {
            return size / 3;
        }

        synchronized Usage total() {
            return total;
        }

        synchronized void replace(Usage before, Usage now) {
            total =
                    new Usage(
                            total.copied() - before.copied() + now.copied(),
                            total.measured() - before.measured() + now.measured(),
                            total.expected() - before.expected() + now.expected());
            // Only a clear drop allows another warning, since state shrinks with each window.
            warned &= total.expected() >= warningLevel() / 2;
        }

        /** Returns true to the first caller after the expected size has reached the warning. */
        synchronized boolean becameTight() {
            boolean isNews = !warned && total.expected() >= warningLevel();
            warned |= isNews;
            return isNews;
        }
    }

    private static final class HeapFullException extends FlinkRuntimeException {
        private static final long serialVersionUID = 1L;

        HeapFullException(String message) {
            super(message);
        }
    }
}
