package io.flinkgpu.state.checkpoint;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.flink.runtime.checkpoint.CheckpointException;
import org.apache.flink.runtime.checkpoint.CheckpointFailureReason;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.jspecify.annotations.Nullable;

/**
 * Decides which blobs a checkpoint need not upload, because a file of an earlier one holds them.
 * Each subtask has one, and it is thread-safe.
 *
 * <p>Two rules keep a checkpoint from referring to a file that Flink deletes:
 *
 * <ul>
 *   <li>A file is reused only after its checkpoint was confirmed as complete. Until then the
 *       TaskManager deletes it if the checkpoint is aborted (FLINK-25395).
 *   <li>Once a checkpoint that may still complete has left a file out, no later one uses it. The
 *       JobManager deletes a file when the last checkpoint that it knows to list it is subsumed,
 *       and it does not know of those in progress.
 * </ul>
 *
 * <p>Checkpoints that always overlap could then never reuse a file. So an upload first waits for
 * the outcome of earlier checkpoints, which compete for the same storage anyway.
 */
final class SharedFileLedger {
    /** A checkpoint that was neither confirmed nor aborted yet. */
    private static final class Pending {
        final List<Blob> blobs;
        final long fileBytes;
        final Predicate<StreamStateHandle> mayReuse;

        /** What it takes from earlier checkpoints; null until that is decided. */
        @Nullable BlobLocations reused;

        /** Where all its blobs are; null until its upload has ended. */
        @Nullable BlobLocations stored;

        boolean started;
        long endedAtNanos;

        Pending(List<Blob> blobs, long fileBytes, Predicate<StreamStateHandle> mayReuse) {
            this.blobs = blobs;
            this.fileBytes = fileBytes;
            this.mayReuse = mayReuse;
        }
    }

    private Duration confirmationWait;
    private final NavigableMap<Long, Pending> pending = new TreeMap<>();

    /** What the next checkpoint may reuse. */
    private BlobLocations reusable = BlobLocations.NONE;

    /**
     * Whether no checkpoint was planned since {@code reusable} was confirmed. Only then are files
     * given up for rewriting, or failing checkpoints would each add to the next one's work.
     */
    private boolean settled;

    SharedFileLedger(Duration confirmationWait) {
        this.confirmationWait = confirmationWait;
    }

    /** Records blobs that were restored from shared files. Call it before the first checkpoint. */
    synchronized void restored(BlobLocations locations) {
        reusable = reusable.plus(locations);
    }

    /**
     * Records a checkpoint in its synchronous phase.
     *
     * @param fileBytes the size of its full files
     * @param mayReuse tests whether this checkpoint may refer to an earlier one's file
     */
    synchronized void begin(
            long id, List<Blob> blobs, long fileBytes, Predicate<StreamStateHandle> mayReuse) {
        pending.put(id, new Pending(blobs, fileBytes, mayReuse));
    }

    /**
     * Waits for the outcome of earlier checkpoints, and returns what this one takes from them.
     *
     * @throws CheckpointException if the checkpoint has been aborted or subsumed
     */
    synchronized BlobLocations plan(long id) throws InterruptedException, CheckpointException {
        Pending own = pending.get(id);
        if (own != null) {
            own.started = true;
        }
        for (long nanos = nanosToWait(id); nanos > 0; nanos = nanosToWait(id)) {
            TimeUnit.NANOSECONDS.timedWait(this, nanos);
        }
        if (own == null || !pending.containsKey(id)) {
            throw new CheckpointException(CheckpointFailureReason.CHECKPOINT_DECLINED_SUBSUMED);
        }
        // Threads may start in any order, but the second rule needs that of the checkpoints.
        for (Pending each : pending.headMap(id, true).values()) {
            if (each.reused == null) {
                each.reused = choose(each);
            }
        }
        return requireNonNull(own.reused);
    }

    private long nanosToWait(long id) {
        long longest = 0;
        for (Pending earlier : pending.headMap(id).values()) {
            if (earlier.started && earlier.stored == null) {
                return Long.MAX_VALUE;
            } else if (earlier.stored != null) {
                long waited = System.nanoTime() - earlier.endedAtNanos;
                longest =
                        Math.max(longest, TimeUnit.NANOSECONDS.convert(confirmationWait) - waited);
            }
        }
        return longest;
    }

    private BlobLocations choose(Pending checkpoint) {
        BlobLocations offered = reusable;
        BlobLocations kept =
                offered.only(
                        checkpoint.blobs, file -> checkpoint.mayReuse.test(offered.handleOf(file)));
        Set<UUID> rewritten =
                settled
                        ? FileRewrites.choose(checkpoint.blobs, kept, checkpoint.fileBytes)
                        : Set.of();
        reusable =
                rewritten.isEmpty()
                        ? kept
                        : kept.only(checkpoint.blobs, file -> !rewritten.contains(file));
        settled = false;
        return reusable;
    }

    /** Records where all blobs of a checkpoint are, once its upload has ended. */
    synchronized void uploaded(long id, BlobLocations stored) {
        Pending checkpoint = pending.get(id);
        if (checkpoint != null) {
            checkpoint.stored = stored;
            checkpoint.endedAtNanos = System.nanoTime();
            notifyAll();
        }
    }

    /** Records that a checkpoint is complete. It ignores a savepoint, or a subsumed checkpoint. */
    synchronized void confirmed(long id) {
        Pending checkpoint = pending.get(id);
        if (checkpoint == null || checkpoint.stored == null) {
            return;
        }
        if (pending.tailMap(id, false).values().stream().allMatch(later -> later.reused == null)) {
            reusable = checkpoint.stored;
            settled = true;
        }
        pending.headMap(id, true).clear();
        notifyAll();
    }

    /** Ends all waiting for confirmations, now and later. */
    synchronized void stopWaiting() {
        confirmationWait = Duration.ZERO;
        notifyAll();
    }

    /** Records that a checkpoint can no longer complete. */
    synchronized void aborted(long id) {
        pending.remove(id);
        notifyAll();
    }
}
