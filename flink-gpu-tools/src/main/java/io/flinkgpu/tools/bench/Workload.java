package io.flinkgpu.tools.bench;

import static java.util.Objects.requireNonNullElse;
import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.Settings;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.function.ThrowingConsumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options that size a benchmark over a topic, and the rig that it runs on. */
final class Workload {
    private static final Map<String, String> BROKER =
            Map.of(
                    "num.network.threads",
                    "8",
                    "socket.send.buffer.bytes",
                    "-1",
                    "socket.receive.buffer.bytes",
                    "-1");

    @CommandLine.Mixin Settings settings;

    @CommandLine.Option(
            names = "--events",
            paramLabel = "N",
            description =
                    "Events in the topic, of about 340 bytes each. By default 80 million, or"
                            + " 600,000 on the cpu engine.")
    @Nullable Long events;

    @CommandLine.Option(
            names = "--stock-events",
            paramLabel = "N",
            description = "How many of them stock Flink reads. By default a quarter.")
    @Nullable Long stockEvents;

    @CommandLine.Option(
            names = "--parallelism",
            paramLabel = "N",
            description = "Subtasks and partitions. By default 8, or the cores if fewer.")
    int parallelism = Math.min(8, Runtime.getRuntime().availableProcessors());

    @CommandLine.Option(
            names = "--runs",
            paramLabel = "N",
            description = "Timed runs of each side. By default 3.")
    int runs = 3;

    /**
     * One broker, topic and cluster for both sides. Stock Flink reads the first {@code prefix}
     * events.
     */
    record Rig(
            EmbeddedKafka kafka,
            LocalFlink flink,
            Configuration config,
            EventTopic topic,
            long prefix,
            Path folder) {
        StreamExecutionEnvironment environment() {
            return flink.environment(topic.partitions(), config);
        }

        /** The same rig with further settings. */
        Rig with(Configuration more) {
            Configuration all = new Configuration(config);
            all.addAll(more);
            return new Rig(kafka, flink, all, topic, prefix, folder);
        }
    }

    /** Sets the rig up for some work, and reports the peak memory after it. */
    void run(
            Report report,
            Supplier<LongFunction<String>> generators,
            Duration checkpoints,
            EventEncoding encoding,
            ThrowingConsumer<Rig, Exception> work)
            throws Exception {
        Engine engine = settings.startEngine();
        long all =
                requireNonNullElse(events, engine.kernels().isPresent() ? 80_000_000L : 600_000L);
        long prefix = requireNonNullElse(stockEvents, Math.max(1, all / 4));
        checkArgument(
                prefix > 0 && prefix <= all,
                "--stock-events must be from 1 to --events, but they are %s and %s.",
                prefix,
                all);
        checkArgument(parallelism > 0 && runs > 0, "--parallelism and --runs must be positive.");
        report.line("Engine: %s", Settings.describe(engine.name()));
        report.line(
                "Parallelism %d, on %d cores that the broker shares.",
                parallelism, Runtime.getRuntime().availableProcessors());
        Path folder = Files.createTempDirectory("flink-gpu-bench");
        Configuration config = configuration(folder, checkpoints);
        try (EmbeddedKafka kafka = EmbeddedKafka.start(BROKER);
                LocalFlink flink = LocalFlink.start(parallelism, config)) {
            EventTopic topic = EventTopic.load(kafka, generators, parallelism, all, encoding);
            report.line(
                    "Loaded %,d events of %d bytes on average, as %s with compression %s. Stock"
                            + " Flink reads the first %,d.",
                    all, topic.bytes() / all, encoding.format(), encoding.compression(), prefix);
            report.line(
                    "The ceiling, fetching alone: %,.0f events a second.",
                    FetchAlone.eventsPerSecond(topic, engine, BatchLimits.of(config), runs));
            work.accept(new Rig(kafka, flink, config, topic, prefix, folder));
            report.memory(engine);
        } finally {
            FileUtils.deleteDirectoryQuietly(folder.toFile());
        }
    }

    /** Stock Flink at its best: heap state and object reuse. */
    private Configuration configuration(Path folder, Duration checkpoints) {
        Configuration config =
                new Configuration()
                        .set(PipelineOptions.OBJECT_REUSE, true)
                        .set(StateBackendOptions.STATE_BACKEND, "hashmap")
                        .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, folder.toUri().toString())
                        .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, checkpoints)
                        // Stock's window operators buffer in managed memory.
                        .set(
                                TaskManagerOptions.MANAGED_MEMORY_SIZE,
                                MemorySize.ofMebiBytes(512L * parallelism));
        config.addAll(settings.configuration());
        return config;
    }
}
