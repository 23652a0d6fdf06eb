package io.flinkgpu.core;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.ReadableConfig;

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

    /** The values of {@link #SQL_FALLBACK}. */
    public enum Fallback {
        ALLOW,
        FAIL
    }

    /** The values of {@link #STATE_COMPRESSION}. */
    public enum Compression {
        NONE,
        /** The faster. */
        LZ4,
        /** The smaller. */
        ZSTD
    }

    public static final ConfigOption<Boolean> ENABLED =
            ConfigOptions.key("gpu.enabled")
                    .booleanType()
                    .defaultValue(false)
                    .withDescription(
                            "Lets SQL and the Table API use GPU operators. The flink-gpu command"
                                    + " turns it on.");

    public static final ConfigOption<Fallback> SQL_FALLBACK =
            ConfigOptions.key("gpu.sql.fallback")
                    .enumType(Fallback.class)
                    .defaultValue(Fallback.ALLOW)
                    .withDescription(
                            "allow, or fail to refuse a plan in which an operator stays on stock"
                                + " Flink, other than a sink or a source that is not Kafka. A"
                                + " sink's upsert materializer counts as an operator. With fail,"
                                + " cheap operators go to the GPU too.");

    public static final ConfigOption<Integer> SQL_PLAN_VERSION =
            ConfigOptions.key("gpu.sql.plan-version")
                    .intType()
                    .defaultValue(4)
                    .withDescription(
                            "Which operators are translated, and their uids. The default is the"
                                + " latest, and a savepoint overrides it where its state needs"
                                + " that. Set it for a job that an upgrade of flink-gpu restarts"
                                + " from a checkpoint which the client cannot read.");

    public static final ConfigOption<EngineChoice> ENGINE =
            ConfigOptions.key("gpu.engine")
                    .enumType(EngineChoice.class)
                    .defaultValue(EngineChoice.CUDF)
                    .withDescription(
                            "What runs the operators: cudf, cpu, or auto for cpu only where there"
                                    + " is no device.");

    public static final ConfigOption<String> DEVICE =
            ConfigOptions.key("gpu.device")
                    .stringType()
                    .noDefaultValue()
                    .withDescription(
                            "A TaskManager's GPU, in its own configuration: its index or UUID, as"
                                    + " nvidia-smi -L gives them. By default the one of"
                                    + " gpu.external-resource, or else the first that it sees.");

    public static final ConfigOption<String> EXTERNAL_RESOURCE =
            ConfigOptions.key("gpu.external-resource")
                    .stringType()
                    .defaultValue("gpu")
                    .withDescription(
                            "The name among Flink's external-resources whose driver gives a"
                                    + " TaskManager its GPU.");

    public static final ConfigOption<Boolean> SHUFFLE_HAND_OVER =
            ConfigOptions.key("gpu.shuffle.hand-over")
                    .booleanType()
                    .defaultValue(true)
                    .withDescription(
                            "Whether rows stay on the device when they go to a subtask of the same"
                                + " TaskManager. With false, they go through Flink's channels as to"
                                + " any other.");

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
                    .withDescription(
                            "A batch ends this long after its first row arrived, or half as long"
                                    + " once its source has caught up with Kafka.");

    public static final ConfigOption<Duration> BATCH_TARGET_TIME =
            ConfigOptions.key("gpu.batch.target-time")
                    .durationType()
                    .defaultValue(Duration.ofSeconds(1))
                    .withDescription(
                            "Batches get fewer rows where they would take their task longer than"
                                    + " this, or than a fortieth of the checkpoint timeout. With 0,"
                                    + " their size never depends on time.");

    public static final ConfigOption<Boolean> KAFKA_DIRECT_FETCH =
            ConfigOptions.key("gpu.kafka.direct-fetch")
                    .booleanType()
                    .defaultValue(true)
                    .withDescription(
                            "Whether the Kafka source fetches straight into pinned memory. With"
                                    + " false, the Kafka consumer reads every message.");

    public static final ConfigOption<Boolean> KAFKA_DIRECT_PRODUCE =
            ConfigOptions.key("gpu.kafka.direct-produce")
                    .booleanType()
                    .defaultValue(true)
                    .withDescription(
                            "Whether a Kafka sink sends record batches that the GPU has made. With"
                                    + " false, Kafka's producer takes each row.");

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
                                + " go through slower pageable memory. Unless it is set, it is at"
                                + " most a 32nd of the container's memory.");

    public static final ConfigOption<MemorySize> STATE_DEVICE_SIZE =
            ConfigOptions.key("gpu.state.device.size")
                    .memoryType()
                    .noDefaultValue()
                    .withDescription(
                            "The most device memory that table state takes in a TaskManager. By"
                                    + " default half of gpu.memory.device.size, or 1 GiB on a cpu"
                                    + " engine without that limit.");

    public static final ConfigOption<MemorySize> STATE_HOST_SIZE =
            ConfigOptions.key("gpu.state.host.size")
                    .memoryType()
                    .noDefaultValue()
                    .withDescription(
                            "The most pinned memory that table state and its indexes take in a"
                                    + " TaskManager. The pinned pool grows by this much. By default"
                                    + " state takes up to half of the pool as it is.");

    public static final ConfigOption<Boolean> STATE_PACK =
            ConfigOptions.key("gpu.state.pack")
                    .booleanType()
                    .defaultValue(true)
                    .withDescription(
                            "Whether cold state on the device is packed into one allocation for"
                                    + " each chunk.");

    public static final ConfigOption<Compression> STATE_COMPRESSION =
            ConfigOptions.key("gpu.state.compression")
                    .enumType(Compression.class)
                    .defaultValue(Compression.LZ4)
                    .withDescription(
                            "How table state is compressed on disk and in checkpoints: lz4, zstd or"
                                    + " none. It may change at a restore.");

    public static final ConfigOption<Integer> STATE_BOUNCE_BUFFERS =
            ConfigOptions.key("gpu.state.bounce-buffers.count")
                    .intType()
                    .defaultValue(4)
                    .withDescription(
                            "How many pinned buffers carry a TaskManager's state between the disk"
                                    + " and the device.");

    public static final ConfigOption<MemorySize> STATE_BOUNCE_BUFFER_SIZE =
            ConfigOptions.key("gpu.state.bounce-buffers.size")
                    .memoryType()
                    .defaultValue(MemorySize.ofMebiBytes(32))
                    .withDescription(
                            "The size of each, from 1 KiB to 512 MiB. A chunk of state is no larger"
                                    + " than this. Unless it is set, it is at most a 256th of the"
                                    + " container's memory.");

    public static final ConfigOption<MemorySize> STATE_WRITE_BEHIND =
            ConfigOptions.key("gpu.state.write-behind.size")
                    .memoryType()
                    .defaultValue(MemorySize.ofMebiBytes(128))
                    .withDescription(
                            "The most new state that a subtask leaves for a checkpoint to write to"
                                + " RocksDB. Less shortens a checkpoint; more spares the disk what"
                                + " is soon merged or removed.");

    public static final ConfigOption<String> PYTHON_EXECUTABLE =
            ConfigOptions.key("gpu.python.executable")
                    .stringType()
                    .defaultValue("python3")
                    .withDescription(
                            "The interpreter for Python functions: a path, or a name on the PATH."
                                    + " It needs pyarrow.");

    public static final ConfigOption<Duration> PYTHON_TIMEOUT =
            ConfigOptions.key("gpu.python.timeout")
                    .durationType()
                    .defaultValue(Duration.ofMinutes(5))
                    .withDescription(
                            "How long a Python function may take to load, or for one batch. After"
                                    + " that it counts as hung, and its task fails.");

    @Internal
    public static List<ConfigOption<?>> all() {
        return List.of(
                ENABLED,
                SQL_FALLBACK,
                SQL_PLAN_VERSION,
                ENGINE,
                DEVICE,
                EXTERNAL_RESOURCE,
                SHUFFLE_HAND_OVER,
                BATCH_MAX_ROWS,
                BATCH_MAX_BYTES,
                BATCH_LINGER,
                BATCH_TARGET_TIME,
                KAFKA_DIRECT_FETCH,
                KAFKA_DIRECT_PRODUCE,
                DEVICE_MEMORY,
                PINNED_MEMORY,
                STATE_DEVICE_SIZE,
                STATE_HOST_SIZE,
                STATE_PACK,
                STATE_COMPRESSION,
                STATE_BOUNCE_BUFFERS,
                STATE_BOUNCE_BUFFER_SIZE,
                STATE_WRITE_BEHIND,
                PYTHON_EXECUTABLE,
                PYTHON_TIMEOUT);
    }

    /** A sentence for each {@code gpu.*} key among these that is no option. */
    @Internal
    public static List<String> complaintsAbout(Collection<String> keys) {
        List<String> known = all().stream().map(ConfigOption::key).toList();
        return keys.stream()
                .filter(key -> key.startsWith("gpu.") && !known.contains(key))
                .map(
                        key ->
                                String.format(
                                        "There is no option %s. Those of flink-gpu are %s.",
                                        key, known))
                .toList();
    }

    /** Refuses a bad value, and names its option. */
    @Internal
    public static void check(ReadableConfig config) {
        all().forEach(config::getOptional);
        int version = config.get(SQL_PLAN_VERSION);
        checkArgument(
                version >= 1 && version <= SQL_PLAN_VERSION.defaultValue(),
                "%s is %s, but the latest that this release of flink-gpu knows is %s.",
                SQL_PLAN_VERSION.key(),
                version,
                SQL_PLAN_VERSION.defaultValue());
        checkArgument(
                config.get(PYTHON_TIMEOUT).toMillis() > 0,
                "%s must be at least 1 ms.",
                PYTHON_TIMEOUT.key());
        config.getOptional(DEVICE)
                .ifPresent(
                        device ->
                                checkArgument(
                                        device.strip().matches("\\d+|(GPU|MIG)-[\\p{XDigit}-]+"),
                                        "%s must be the index or the UUID of one GPU, but is '%s'.",
                                        DEVICE.key(),
                                        device));
        BatchLimits.of(config);
        StateLimits.of(config);
    }

    private GpuOptions() {}
}
