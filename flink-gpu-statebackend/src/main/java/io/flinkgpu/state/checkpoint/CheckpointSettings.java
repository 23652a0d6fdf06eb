package io.flinkgpu.state.checkpoint;

import io.flinkgpu.state.tier.SharedTiers;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.function.IntSupplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.memory.MemCheckpointStreamFactory;
import org.apache.flink.state.rocksdb.RocksDBOptions;

/**
 * How one subtask's table state is checkpointed.
 *
 * @param incremental whether a checkpoint may refer to the files of an earlier one
 * @param threads the most chunks that are compressed or read at a time, and the most files that are
 *     being closed
 * @param fileBytes the size after which a checkpoint begins another file
 * @param interval the time in which the upload of a checkpoint should end
 * @param confirmationWait how long after an upload has ended a later checkpoint waits to learn the
 *     outcome of that checkpoint. Flink does not guarantee that the notification arrives.
 */
@Internal
public record CheckpointSettings(
        boolean incremental,
        int threads,
        long fileBytes,
        Duration interval,
        Duration confirmationWait,
        LocalRecoveryConfig localRecovery) {
    /** Object stores charge by request, but a file is deleted only when all of it is garbage. */
    private static final long FILE_BYTES = 64 << 20;

    /**
     * Without a checkpoint folder, files are in the JobManager's heap and limited to 5 MiB each.
     */
    private static final long FILE_BYTES_IN_MEMORY = 1 << 20;

    /**
     * How long to wait for a checkpoint's notification if checkpoints do not overlap. It was sent
     * before the next barrier, so it arrives soon or never.
     */
    private static final Duration NOTIFICATION_DELAY = Duration.ofSeconds(5);

    /**
     * Reads the settings from Flink's options.
     *
     * @param backend the options of the state backend
     * @param job the options of the job
     */
    public static CheckpointSettings of(
            ReadableConfig backend, ReadableConfig job, LocalRecoveryConfig localRecovery) {
        ConfigOption<Integer> threads = RocksDBOptions.CHECKPOINT_TRANSFER_THREAD_NUM;
        Duration timeout = job.get(CheckpointingOptions.CHECKPOINTING_TIMEOUT);
        Duration interval =
                job.getOptional(CheckpointingOptions.CHECKPOINTING_INTERVAL).orElse(timeout);
        boolean overlapping = job.get(CheckpointingOptions.MAX_CONCURRENT_CHECKPOINTS) > 1;
        return new CheckpointSettings(
                backend.getOptional(CheckpointingOptions.INCREMENTAL_CHECKPOINTS).orElse(true),
                // For RocksDB, a negative number means the TaskManager's I/O pool. We use the
                // default count instead.
                backend.get(threads) < 0
                        ? threads.defaultValue()
                        : Math.max(1, backend.get(threads)),
                FILE_BYTES,
                Collections.min(List.of(interval, timeout.dividedBy(2))),
                Collections.min(
                        List.of(overlapping ? timeout : NOTIFICATION_DELAY, timeout.dividedBy(4))),
                localRecovery);
    }

    /** Returns the size after which a checkpoint in this storage begins another file. */
    long fileBytesIn(CheckpointStreamFactory storage) {
        return storage instanceof MemCheckpointStreamFactory
                ? Math.min(fileBytes, FILE_BYTES_IN_MEMORY)
                : fileBytes;
    }

    /**
     * Returns how many chunks of this size one state may upload or restore at a time. That falls as
     * more states open.
     */
    IntSupplier chunksInFlight(SharedTiers tiers, long chunkBytes) {
        return () ->
                (int)
                        Math.max(
                                1,
                                Math.min(
                                        threads,
                                        tiers.transferHeapShare() / Math.max(1, chunkBytes)));
    }
}
