package io.flinkgpu.benchmarks.results;

import io.flinkgpu.tools.profile.Profile;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * One timed job of a benchmark.
 *
 * @param series when its command began. Only runs of one series are compared with one another.
 * @param time from the job's submission to its end; at a steady rate, how long that was measured
 * @param cpu that of Flink's process, without the broker's
 * @param stockOperators those of its operators that are stock Flink's, by name
 * @param traffic null in a run from version 1 of the database
 * @param latency only at a steady rate
 */
@Internal
public record Run(
        Instant series,
        Device device,
        Query query,
        DataSet data,
        Setup setup,
        long events,
        Duration time,
        Duration cpu,
        long checkpoints,
        Peaks peaks,
        String stockOperators,
        @Nullable Traffic traffic,
        @Nullable Latency latency,
        Profile profile) {

    /** The machine. Its {@code gpu} is empty if it has none. */
    public record Device(String gpu, String cpu, int cores, long memoryBytes) {}

    public record Query(String name, String text) {}

    /**
     * A topic of events.
     *
     * @param bytesPerEvent those of a message before any compression
     * @param producerBatchBytes the {@code batch.size} of the producers that wrote it
     */
    public record DataSet(
            String name,
            String format,
            String compression,
            int partitions,
            int bytesPerEvent,
            int producerBatchBytes) {}

    /**
     * How a job was run.
     *
     * @param engine {@link #STOCK}, or the value of {@code gpu.engine}
     * @param batchBytes 0 for stock Flink
     * @param stateBudget such as {@code 256m:768m}; empty for state in memory. Stock Flink has
     *     {@link #ROCKSDB} to be compared with any budget.
     * @param sink {@link #OWN_SINK} for the query's own, or the guarantee of a Kafka sink
     * @param rate the steady events a second that were offered; 0 for a topic that was full at the
     *     start
     * @param options further ones of the command, as {@code key=value} in lines
     */
    public record Setup(
            String engine,
            int parallelism,
            long batchBytes,
            String stateBudget,
            String sink,
            long rate,
            String options) {
        public static final String STOCK = "stock";
        public static final String ROCKSDB = "rocksdb";
        public static final String OWN_SINK = "default";
        public static final String EXACTLY_ONCE = "exactly-once";
        public static final String AT_LEAST_ONCE = "at-least-once";

        public boolean isStock() {
            return engine.equals(STOCK);
        }

        public boolean isExactlyOnce() {
            return sink.equals(EXACTLY_ONCE);
        }

        /** That of the runs which one of these is compared with. */
        public Setup onStock() {
            return new Setup(
                    STOCK,
                    parallelism,
                    0,
                    stateBudget.isEmpty() ? "" : ROCKSDB,
                    sink,
                    rate,
                    options);
        }
    }

    /** The most bytes that were seen on the heap, and of table state in each tier. */
    public record Peaks(long heap, long device, long host, long disk) {}

    /**
     * Which way a job's data took from and to Kafka.
     *
     * @param rowsWritten to a Kafka sink; 0 with any other sink
     * @param rowsProducedDirectly those of them that did not pass Kafka's producer
     */
    public record Traffic(
            long rowsWritten, long rowsProducedDirectly, long bytesDecompressedOnGpu) {}

    /**
     * Milliseconds from when an event was due to be sent until a consumer had its result.
     *
     * @param quiet the longest for a single message on a quiet topic
     */
    public record Latency(long median, long p99, long highest, long quiet) {}

    public double seconds() {
        return time.toMillis() / 1e3;
    }

    public double eventsPerSecond() {
        return events / seconds();
    }

    public double cpuSecondsPerMillion() {
        return cpu.toMillis() * 1e3 / events;
    }

    /**
     * The run of the median speed, or at a steady rate of the median p99. Of an even number, the
     * worse in the middle.
     */
    public static Run median(List<Run> runs) {
        return runs.stream()
                .sorted(
                        Comparator.comparingDouble(
                                run ->
                                        run.latency == null
                                                ? run.eventsPerSecond()
                                                : -run.latency.p99()))
                .toList()
                .get((runs.size() - 1) / 2);
    }
}
