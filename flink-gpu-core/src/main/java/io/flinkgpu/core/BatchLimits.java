package io.flinkgpu.core;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Duration;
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
}
