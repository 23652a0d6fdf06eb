package io.flinkgpu.core;

import static org.apache.flink.util.Preconditions.checkArgument;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.OptionalLong;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.ReadableConfig;

/**
 * What table state may take of one TaskManager.
 *
 * @param deviceBytes empty for a share of the device, whose size is known only there
 */
@Internal
public record StateLimits(
        OptionalLong deviceBytes, long hostBytes, int bounceBuffers, int bounceBufferBytes) {
    private static final MemorySize SMALLEST_BUFFER = MemorySize.parse("1 kb");
    private static final MemorySize LARGEST_BUFFER = MemorySize.ofMebiBytes(512);

    /** Or the machine's, outside a container. */
    private static final long CONTAINER_BYTES =
            ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();

    public static StateLimits of(ReadableConfig config) {
        int buffers = config.get(GpuOptions.STATE_BOUNCE_BUFFERS);
        MemorySize size =
                fitted(config, GpuOptions.STATE_BOUNCE_BUFFER_SIZE, CONTAINER_BYTES / 256);
        checkArgument(
                buffers > 0,
                "%s must be positive, but is %s.",
                GpuOptions.STATE_BOUNCE_BUFFERS.key(),
                buffers);
        checkArgument(
                size.compareTo(SMALLEST_BUFFER) >= 0 && size.compareTo(LARGEST_BUFFER) <= 0,
                "%s must be between %s and %s, but is %s.",
                GpuOptions.STATE_BOUNCE_BUFFER_SIZE.key(),
                SMALLEST_BUFFER,
                LARGEST_BUFFER,
                size);
        return new StateLimits(
                config.getOptional(GpuOptions.STATE_DEVICE_SIZE)
                        .map(budget -> OptionalLong.of(budget.getBytes()))
                        .orElse(OptionalLong.empty()),
                config.getOptional(GpuOptions.STATE_HOST_SIZE)
                        .orElse(pinned(config).divide(2))
                        .getBytes(),
                buffers,
                (int) size.getBytes());
    }

    private static MemorySize pinned(ReadableConfig config) {
        return fitted(config, GpuOptions.PINNED_MEMORY, CONTAINER_BYTES / 32);
    }

    /**
     * The shares together take half of Flink's {@code jvm-overhead}, a tenth of a small container.
     */
    static MemorySize fitted(ReadableConfig config, ConfigOption<MemorySize> option, long share) {
        return config.getOptional(option)
                .orElse(
                        MemorySize.ofMebiBytes(
                                Math.max(
                                        1,
                                        Math.min(option.defaultValue().getBytes(), share) >> 20)));
    }

    /**
     * The size of the pinned pool: its own, and what state adds to it. The bounce buffers alone
     * make no pool.
     */
    public static long pinnedPoolBytes(ReadableConfig config) {
        StateLimits limits = of(config);
        long bytes =
                pinned(config)
                        .add(config.getOptional(GpuOptions.STATE_HOST_SIZE).orElse(MemorySize.ZERO))
                        .getBytes();
        return bytes == 0 ? 0 : bytes + (long) limits.bounceBuffers() * limits.bounceBufferBytes();
    }
}
