package io.flinkgpu.benchmarks.jobs;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.benchmarks.console.Report;
import io.flinkgpu.benchmarks.results.Run;
import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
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

/** One broker and one cluster for both sides of a benchmark. */
final class Rig implements AutoCloseable {
    private static final Map<String, String> BROKER =
            Map.of(
                    "num.network.threads",
                    "8",
                    "socket.send.buffer.bytes",
                    "-1",
                    "socket.receive.buffer.bytes",
                    "-1",
                    "log.segment.delete.delay.ms",
                    "0",
                    // Otherwise deleted topics would keep their room for the first 30 s.
                    "log.initial.task.delay.ms",
                    "0");

    /** The most events that a run of fetching alone reads, and rows that one of writing sends. */
    private static final long FETCHED_ALONE = 80_000_000;

    private static final long WRITTEN_ALONE = 40_000_000;

    /** Nexmark's interval. */
    private static final Duration CHECKPOINTS = Duration.ofMinutes(3);

    final Path folder;
    final BrokerFolder brokerFolder;
    final EmbeddedKafka kafka;
    final LocalFlink flink;

    private final int slots;
    private final Configuration config;
    private final Configuration settings;
    private final Scope started = new Scope();

    Rig(int slots, Configuration settings) throws Exception {
        this(slots, settings, BrokerFolder.of(BrokerFolder.TEMPORARY));
    }

    /** A topic has a partition for each slot. */
    Rig(int slots, Configuration settings, BrokerFolder brokerFolder) throws Exception {
        checkArgument(slots > 0, "--parallelism must be positive.");
        this.slots = slots;
        this.settings = settings;
        this.brokerFolder = brokerFolder;
        folder = Files.createTempDirectory("flink-gpu-bench");
        started.<Resource>own(() -> FileUtils.deleteDirectoryQuietly(folder.toFile()));
        config = atItsBest(folder, slots);
        config.addAll(settings);
        try {
            kafka = started.own(EmbeddedKafka.start(BROKER, brokerFolder.path()));
            flink = started.own(LocalFlink.start(slots, config));
        } catch (Exception e) {
            started.close();
            throw e;
        }
    }

    /** Stock Flink's: heap state and object reuse. */
    private static Configuration atItsBest(Path folder, int slots) {
        return new Configuration()
                .set(PipelineOptions.OBJECT_REUSE, true)
                .set(StateBackendOptions.STATE_BACKEND, "hashmap")
                .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, folder.toUri().toString())
                .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, CHECKPOINTS)
                // A final checkpoint would time the writing of all state, which a job that goes on
                // never waits for.
                .set(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH, false)
                // Stock's window operators buffer in managed memory.
                .set(TaskManagerOptions.MANAGED_MEMORY_SIZE, MemorySize.ofMebiBytes(512L * slots));
    }

    int partitions() {
        return slots;
    }

    StreamExecutionEnvironment environment() {
        return environment(slots, new Configuration(config));
    }

    StreamExecutionEnvironment environment(Run.Setup setup) {
        Configuration all = new Configuration(config);
        List.of(Grid.defaults(setup), settings, Grid.configuration(setup)).forEach(all::addAll);
        return environment(setup.parallelism(), all);
    }

    private StreamExecutionEnvironment environment(int parallelism, Configuration all) {
        if (all.get(CheckpointingOptions.CHECKPOINTING_INTERVAL).equals(CHECKPOINTS)) {
            // Flink takes the first one at a random time between this pause and the interval.
            all.set(CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, CHECKPOINTS);
        }
        return flink.environment(parallelism, all);
    }

    EventTopic load(Supplier<LongFunction<String>> generators, long events, EventEncoding encoding)
            throws Exception {
        return EventTopic.load(kafka, generators, slots, events, encoding);
    }

    /**
     * Loads the topic of the timed runs, and reports how fast an engine could at most be fed from
     * it.
     */
    EventTopic loadAndFetch(
            Supplier<LongFunction<String>> generators,
            long events,
            EventEncoding encoding,
            Engine engine,
            int runs,
            Report report)
            throws Exception {
        long start = System.nanoTime();
        EventTopic topic = load(generators, events, encoding);
        report.line(
                "Loaded %,d events of %d bytes on average into %d partitions in %.0f s, as %s with"
                        + " compression %s, in record batches of %,d bytes on average. The broker"
                        + " shares the %d cores.",
                events,
                topic.bytes() / events,
                slots,
                (System.nanoTime() - start) / 1e9,
                encoding.format(),
                encoding.compression(),
                topic.batchBytes(),
                Runtime.getRuntime().availableProcessors());
        report.line(
                "The ceiling, fetching alone: %,.0f events a second.",
                FetchAlone.eventsPerSecond(
                        topic.first(FETCHED_ALONE), engine, BatchLimits.of(config), runs));
        return topic;
    }

    /**
     * Reports how fast the broker could at most take results, from a share of this topic's size.
     */
    void writeAlone(EventTopic topic, int runs, Report report) throws Exception {
        report.line(
                "The ceiling, writing alone: %,.0f rows of q0 a second.",
                WriteAlone.rowsPerSecond(this, Math.min(WRITTEN_ALONE, topic.events() / 4), runs));
    }

    /** Frees its room in the broker's folder. */
    void delete(String topic) throws InterruptedException, ExecutionException {
        kafka.admin().deleteTopics(List.of(topic)).all().get();
    }

    @Override
    public void close() {
        started.close();
    }
}
