package io.flinkgpu.core;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Duration;
import java.util.function.LongSupplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.ReadableConfig;

/** A batch ends at the first of these. */
@Internal
public record BatchLimits(int maxRows, int maxBytes, Duration linger) {

    /** Keeps every offset of a batch, and the sum of all its lengths, within 32 bits. */
    private static final MemorySize LARGEST = MemorySize.ofMebiBytes(512);

    public static BatchLimits of(ReadableConfig config) {
        int rows = config.get(GpuOptions.BATCH_MAX_ROWS);
        MemorySize bytes = config.get(GpuOptions.BATCH_MAX_BYTES);
        Duration linger = config.get(GpuOptions.BATCH_LINGER);
        checkArgument(
                rows > 0, "%s must be positive, but is %s.", GpuOptions.BATCH_MAX_ROWS.key(), rows);
        checkArgument(
                bytes.getBytes() > 0 && bytes.compareTo(LARGEST) <= 0,
                "%s must be between 1 byte and %s, but is %s.",
                GpuOptions.BATCH_MAX_BYTES.key(),
                LARGEST,
                bytes);
        checkArgument(
                !linger.isNegative(),
                "%s must not be negative, but is %s.",
                GpuOptions.BATCH_LINGER.key(),
                linger);
        return new BatchLimits(rows, (int) bytes.getBytes(), linger);
    }

    /**
     * Whether a step may make so many bytes of its input in one go. Up to twice the limit, or twice
     * the input, is not worth the calls that it takes to cut a batch.
     */
    public boolean tolerates(double bytes, LongSupplier inputBytes) {
        return bytes <= 2.0 * maxBytes || bytes <= 2.0 * (double) inputBytes.getAsLong();
    }

    /** How many rows of this size fill a batch. At least one. */
    public int rowsOfSize(double bytesPerRow) {
        return (int) Math.max(1, Math.min(maxRows, maxBytes / Math.max(1, bytesPerRow)));
    }
}
