package io.flinkgpu.core;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Duration;
import java.util.function.LongSupplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.ReadableConfig;

/**
 * The configured limits of a batch. A batch ends as soon as it reaches any one of them.
 *
 * @param linger how long a batch may wait for more rows after its first
 */
@Internal
public record BatchLimits(int maxRows, int maxBytes, Duration linger) {

    /** The largest {@code maxBytes}. It keeps a batch's offsets and total length within 32 bits. */
    private static final MemorySize LARGEST_BATCH = MemorySize.ofMebiBytes(512);

    public static BatchLimits of(ReadableConfig config) {
        int rows = config.get(GpuOptions.BATCH_MAX_ROWS);
        MemorySize bytes = config.get(GpuOptions.BATCH_MAX_BYTES);
        Duration linger = config.get(GpuOptions.BATCH_LINGER);
        checkArgument(
                rows > 0, "%s must be positive, but is %s.", GpuOptions.BATCH_MAX_ROWS.key(), rows);
        checkArgument(
                bytes.getBytes() > 0 && bytes.compareTo(LARGEST_BATCH) <= 0,
                "%s must be between 1 byte and %s, but is %s.",
                GpuOptions.BATCH_MAX_BYTES.key(),
                LARGEST_BATCH,
                bytes);
        checkArgument(
                !linger.isNegative(),
                "%s must not be negative, but is %s.",
                GpuOptions.BATCH_LINGER.key(),
                linger);
        return new BatchLimits(rows, (int) bytes.getBytes(), linger);
    }

    /**
     * Returns whether a step may produce a result of this size without splitting its input. A
     * result of up to twice {@code maxBytes}, or twice the input, is not worth the extra engine
     * calls that splitting takes.
     */
    public boolean allowsWithoutSplitting(double bytes, LongSupplier inputBytes) {
        return bytes <= 2.0 * maxBytes || bytes <= 2.0 * (double) inputBytes.getAsLong();
    }

    /** Returns how many rows of this size fit into a batch, and at least one. */
    public int rowsPerBatch(double bytesPerRow) {
        return (int) Math.max(1, Math.min(maxRows, maxBytes / Math.max(1, bytesPerRow)));
    }
}
