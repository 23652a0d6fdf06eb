package io.flinkgpu.core;

import java.time.Duration;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.MemorySize;

/** The options of flink-gpu. Set them in the cluster's configuration or in the job's. */
@PublicEvolving
public final class GpuOptions {

    /** The values of {@link #ENGINE}. */
    public enum EngineChoice {
        /** The GPU. A job fails, and names the cause, where none works. */
        CUDF,
        /** Plain Java. It gives the same results, slowly. */
        CPU,
        /** {@link #CPU} where the machine has no NVIDIA device, else {@link #CUDF}. */
        AUTO
    }

    public static final ConfigOption<EngineChoice> ENGINE =
            ConfigOptions.key("gpu.engine")
                    .enumType(EngineChoice.class)
                    .defaultValue(EngineChoice.CUDF)
                    .withDescription(
                            "What runs the operators: cudf, cpu, or auto for cpu only where there"
                                    + " is no device.");

    public static final ConfigOption<Integer> BATCH_MAX_ROWS =
            ConfigOptions.key("gpu.batch.max-rows")
                    .intType()
                    .defaultValue(262_144)
                    .withDescription("A batch ends when it has this many rows or messages.");

    public static final ConfigOption<MemorySize> BATCH_MAX_BYTES =
            ConfigOptions.key("gpu.batch.max-bytes")
                    .memoryType()
                    .defaultValue(MemorySize.ofMebiBytes(32))
                    .withDescription(
                            "A batch ends at this size, at most 512 MiB. A larger message is a"
                                    + " batch of its own.");

    public static final ConfigOption<Duration> BATCH_LINGER =
            ConfigOptions.key("gpu.batch.linger")
                    .durationType()
                    .defaultValue(Duration.ofMillis(50))
                    .withDescription("A batch ends this long after its first row arrived.");

    public static final ConfigOption<MemorySize> DEVICE_MEMORY =
            ConfigOptions.key("gpu.memory.device.size")
                    .memoryType()
                    .noDefaultValue()
                    .withDescription(
                            "The most device memory that a TaskManager takes, as it needs it. By"
                                    + " default nine tenths of what is free at its first GPU job.");

    public static final ConfigOption<MemorySize> PINNED_MEMORY =
            ConfigOptions.key("gpu.memory.pinned.size")
                    .memoryType()
                    .defaultValue(MemorySize.ofMebiBytes(1024))
                    .withDescription(
                            "A TaskManager's pool of pinned host memory. When it is used up, copies"
                                    + " go through slower pageable memory.");

    @Internal
    public static List<ConfigOption<?>> all() {
        return List.of(
                ENGINE,
                BATCH_MAX_ROWS,
                BATCH_MAX_BYTES,
                BATCH_LINGER,
                DEVICE_MEMORY,
                PINNED_MEMORY);
    }

    private GpuOptions() {}
}
