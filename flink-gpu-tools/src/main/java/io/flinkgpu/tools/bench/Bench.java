package io.flinkgpu.tools.bench;

import static java.util.Objects.requireNonNullElse;
import static org.apache.flink.util.Preconditions.checkArgument;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.Settings;
import io.flinkgpu.tools.bench.state.StateBench;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.FileUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** Runs both sides on one broker and one cluster, compares their results, and times them. */
@Internal
@CommandLine.Command(
        name = "bench",
        subcommands = StateBench.class,
        description = "Times a tumbling aggregate over Nexmark's events against stock Flink SQL.")
public final class Bench implements Callable<Integer> {
    private static final Map<String, String> BROKER =
            Map.of(
                    "num.network.threads",
                    "8",
                    "socket.send.buffer.bytes",
                    "-1",
                    "socket.receive.buffer.bytes",
                    "-1");

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin Settings settings;

    @CommandLine.Option(
            names = "--events",
            paramLabel = "N",
            description =
                    "Events in the topic, of 340 bytes each. By default 80 million, or 600,000 on"
                            + " the cpu engine.")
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

    @CommandLine.Option(
            names = "--exactly-once",
            description =
                    "From an lz4 topic to an exactly-once Kafka sink, with a checkpoint each"
                            + " second.")
    boolean exactlyOnce;

    private final Side stock = new StockSide();
    private final Side gpu = new GpuSide();

    @Override
    public Integer call() throws Exception {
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

        Report report = new Report(command.commandLine().getOut());
        report.line("Engine: %s", Settings.describe(engine.name()));
        report.line(
                "Parallelism %d, on %d cores that the broker shares.",
                parallelism, Runtime.getRuntime().availableProcessors());
        Path checkpoints = Files.createTempDirectory("flink-gpu-bench");
        Configuration config = configuration(checkpoints);
        try (EmbeddedKafka kafka = EmbeddedKafka.start(BROKER);
                LocalFlink flink = LocalFlink.start(parallelism, config)) {
            EventTopic topic =
                    EventTopic.load(kafka, parallelism, all, exactlyOnce ? "lz4" : "none");
            report.line(
                    "Loaded %,d events of %d bytes on average. Stock Flink reads the first %,d.",
                    all, topic.bytes() / all, prefix);
            Jobs jobs = new Jobs(kafka, flink, () -> flink.environment(parallelism, config), topic);

            // This also warms both sides.
            Digest expected = jobs.digest(stock, prefix);
            Digest actual = jobs.digest(gpu, prefix);
            checkState(
                    actual.equals(expected),
                    "The results differ, so there is no figure: stock Flink gave %s, and flink-gpu"
                            + " %s.",
                    expected,
                    actual);
            report.line("Both sides give the same %,d rows for those.", expected.rows());

            List<Measurement> stockRuns = new ArrayList<>();
            List<Measurement> gpuRuns = new ArrayList<>();
            for (int run = 0; run < runs; run++) {
                stockRuns.add(jobs.time(stock, prefix, exactlyOnce));
                gpuRuns.add(jobs.time(gpu, all, exactlyOnce));
            }
            report.speeds(stockRuns, gpuRuns);
            report.decoding(flink, gpuRuns);
            report.memory(engine);
            report.line(
                    exactlyOnce
                            ? "On stock Flink in both: the JSON encoder and the Kafka sink."
                            : "On stock Flink in both: the blackhole sink. Checkpoints are 180 s"
                                    + " apart, so a short run has only its final one.");
        } finally {
            FileUtils.deleteDirectoryQuietly(checkpoints.toFile());
        }
        return 0;
    }

    /** Stock Flink at its best: heap state and object reuse. */
    private Configuration configuration(Path checkpoints) {
        Duration interval = Duration.ofSeconds(exactlyOnce ? 1 : 180);
        Configuration config =
                new Configuration()
                        .set(PipelineOptions.OBJECT_REUSE, true)
                        .set(StateBackendOptions.STATE_BACKEND, "hashmap")
                        .set(
                                CheckpointingOptions.CHECKPOINTS_DIRECTORY,
                                checkpoints.toUri().toString())
                        .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, interval)
                        // Stock's window operators buffer in managed memory.
                        .set(
                                TaskManagerOptions.MANAGED_MEMORY_SIZE,
                                MemorySize.ofMebiBytes(512L * parallelism));
        config.addAll(settings.configuration());
        return config;
    }

    private record Jobs(
            EmbeddedKafka kafka,
            LocalFlink flink,
            Supplier<StreamExecutionEnvironment> environments,
            EventTopic topic) {
        Digest digest(Side side, long events) throws Exception {
            StreamExecutionEnvironment env = environments.get();
            StreamTableEnvironment tables = StreamTableEnvironment.create(env);
            return Digest.of(tables.toDataStream(side.results(env, tables, topic, events)));
        }

        Measurement time(Side side, long events, boolean toKafka) throws Exception {
            StreamExecutionEnvironment env = environments.get();
            if (toKafka) {
                String output = kafka.newTopic(topic.partitions());
                return Measurement.of(
                        flink, events, () -> side.writeToKafka(env, topic, events, output));
            }
            Table results = side.results(env, StreamTableEnvironment.create(env), topic, events);
            return Measurement.of(
                    flink,
                    events,
                    () ->
                            results.executeInsert(TableDescriptor.forConnector("blackhole").build())
                                    .getJobClient()
                                    .orElseThrow());
        }
    }
}
