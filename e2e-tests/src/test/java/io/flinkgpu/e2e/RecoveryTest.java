package io.flinkgpu.e2e;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.apache.flink.util.Preconditions.checkState;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FilterFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.table.data.RowData;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RecoveryTest {
    private static final int PARTITIONS = 6;
    private static final long YEAR_2100 = Instant.parse("2100-01-01T00:00:00Z").toEpochMilli();

    private final EmbeddedKafka kafka = EmbeddedKafka.shared();
    private final String input = kafka.newTopic(PARTITIONS);
    private final String output = kafka.newTopic(2);

    @TempDir Path folder;

    /** Checkpoints come only when the test asks for one, unless it sets an interval. */
    private Configuration configuration(String backend) {
        return new Configuration()
                .set(StateBackendOptions.STATE_BACKEND, backend)
                .set(CheckpointingOptions.INCREMENTAL_CHECKPOINTS, true)
                .set(CheckpointingOptions.ENABLE_UNALIGNED, true)
                .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, folder.toUri().toString())
                .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofDays(100))
                .set(CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, Duration.ZERO)
                .set(
                        CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
                        ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION)
                .set(RestartStrategyOptions.RESTART_STRATEGY, "none")
                .set(GpuOptions.BATCH_MAX_ROWS, 200);
    }

    /** A job whose sink gets each result after the fuse has. */
    private RunningJob start(int parallelism, Configuration config, Fuse fuse) throws Exception {
        StreamExecutionEnvironment env = LocalFlink.shared().environment(parallelism, config);
        GpuStream.fromDataStream(Flights.delays(env, input).toRowData().filter(fuse))
                .sinkTo(Flights.exactlyOnce(output).build());
        return new RunningJob(env);
    }

    /** Fails a job at the result that burns it down. */
    private record Fuse(String id) implements FilterFunction<RowData> {
        private static final Map<String, AtomicLong> REMAINING = new ConcurrentHashMap<>();

        AtomicLong remaining() {
            return REMAINING.computeIfAbsent(id, key -> new AtomicLong(Long.MAX_VALUE));
        }

        @Override
        public boolean filter(RowData result) {
            checkState(remaining().decrementAndGet() != 0, "The fuse has burnt down.");
            return true;
        }
    }

    @ParameterizedTest
    @CsvSource({"hashmap, 2, 5", "rocksdb, 3, 2"})
    void aJobThatFailsAndIsRestoredAtAnotherParallelismWritesEachResultOnce(
            String backend, int before, int after) throws Exception {
        List<String> flights = Flights.all().subList(0, 9000);
        Configuration config = configuration(backend);
        Fuse fuse = new Fuse(output);
        kafka.send(input, flights.subList(0, 3000));
        try (RunningJob job = start(before, config, fuse)) {
            job.await("a third is read", () -> job.decoded() == 3000);
            config.set(StateRecoveryOptions.SAVEPOINT_PATH, job.checkpoint());
            job.await("the first results are committed", () -> !kafka.read(output).isEmpty());
            fuse.remaining().set(500);
            kafka.send(input, flights.subList(3000, 9000));
            assertThatThrownBy(job::awaitEnd).hasRootCauseMessage("The fuse has burnt down.");
        }
        List<String> expected = Flights.delaysByStockFlink(input);
        assertThat(kafka.read(output)).hasSizeLessThan(expected.size() / 2);

        Flights.closeAllWindows(input, PARTITIONS);
        try (RunningJob job =
                start(
                        after,
                        config.set(
                                CheckpointingOptions.CHECKPOINTING_INTERVAL,
                                Duration.ofMillis(200)),
                        fuse)) {
            job.await(
                    "all results are committed",
                    () -> kafka.read(output).size() >= expected.size());
            job.stopWithSavepoint(folder, SavepointFormatType.NATIVE);
            assertThat(job.decoded()).isEqualTo(6000 + PARTITIONS);
        }
        assertThat(Flights.sorted(output)).isEqualTo(expected);
    }

    @Test
    void restartsAmidFrequentCheckpointsWriteEachResultOnce() throws Exception {
        Configuration config =
                configuration("hashmap")
                        .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(50))
                        .set(RestartStrategyOptions.RESTART_STRATEGY, "fixed-delay")
                        .set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_ATTEMPTS, 4)
                        .set(
                                RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_DELAY,
                                Duration.ZERO);
        Fuse fuse = new Fuse(output);
        List<String> flights = Flights.all();
        try (RunningJob job = start(3, config, fuse)) {
            for (int part = 0; part < 4; part++) {
                fuse.remaining().set(700);
                kafka.send(input, flights.subList(part * 4500, (part + 1) * 4500));
                job.await("the job has failed", () -> fuse.remaining().get() <= 0);
            }
            List<String> expected = Flights.delaysByStockFlink(input);
            Flights.closeAllWindows(input, PARTITIONS);
            job.await(
                    "all results are committed",
                    () -> kafka.read(output).size() >= expected.size());
            job.stopWithSavepoint(folder, SavepointFormatType.NATIVE);

            assertThat(Flights.sorted(output)).isEqualTo(expected);
        }
    }

    @Test
    void aJobRestoredAfterADrainTakesNewRows() throws Exception {
        Configuration config = configuration("hashmap");
        for (int day = 1; day <= 2; day++) {
            kafka.send(input, List.of("{\"date\":\"2001-01-0" + day + " 12:00:00\",\"delay\":1}"));
            try (RunningJob job = start(day, config, new Fuse(output))) {
                job.await("the flight is read", () -> job.decoded() == 1);
                config.set(StateRecoveryOptions.SAVEPOINT_PATH, job.drain(folder));
            }
        }

        assertThat(Flights.sorted(output)).hasSize(2).isEqualTo(Flights.delaysByStockFlink(input));
    }

    @Test
    void aChangedWindowDoesNotTakeTheOldState() throws Exception {
        StreamExecutionEnvironment env = LocalFlink.shared().environment(1);
        Collected.from(Flights.delays(env, input).uid("daily").toRowData());
        Configuration restore = new Configuration();
        try (RunningJob job = new RunningJob(env)) {
            restore.set(
                    StateRecoveryOptions.SAVEPOINT_PATH,
                    job.stopWithSavepoint(folder, SavepointFormatType.CANONICAL));
        }

        env = LocalFlink.shared().environment(1, restore);
        Collected.from(
                Flights.read(env, input, Duration.ZERO)
                        .keyBy("destination")
                        .tumble(Duration.ofDays(1))
                        .aggregate(count())
                        .uid("daily")
                        .toRowData());

        assertThatThrownBy(env::execute)
                .rootCause()
                .hasMessageContainingAll(
                        "Table state `windows` holds",
                        "giving [airport, flights,",
                        "now needs",
                        "giving [destination, count]");
    }

    /** Sums by key and hour. With {@code filtered}, the year 2100 is left out. */
    private static Collected hourlyCounts(DataStream<Row> rows, boolean gpu, boolean filtered) {
        DataStream<Row> timed =
                rows.filter(row -> !filtered || row.<Long>getFieldAs(1) < YEAR_2100)
                        .assignTimestampsAndWatermarks(
                                WatermarkStrategy.<Row>forMonotonousTimestamps()
                                        .withTimestampAssigner((row, old) -> row.getFieldAs(1)));
        return Collected.from(
                gpu
                        ? GpuStream.fromDataStream(timed)
                                .keyBy("key")
                                .tumble(Duration.ofHours(1))
                                .aggregate(sum(col("n")).as("n"))
                                .select("key", "n")
                                .toDataStream()
                        : timed.keyBy(row -> row.<String>getFieldAs(0), Types.STRING)
                                .window(TumblingEventTimeWindows.of(Duration.ofHours(1)))
                                .reduce(
                                        (left, right) ->
                                                Row.of(
                                                        left.getField(0),
                                                        left.getField(1),
                                                        left.<Long>getFieldAs(2)
                                                                + right.<Long>getFieldAs(2)))
                                .uid("hourly")
                                .map(
                                        row -> Row.of(row.getField(0), row.getField(2)),
                                        Types.ROW(Types.STRING, Types.LONG)));
    }

    private List<String> countsAfterARowDated2100(boolean gpu) throws Exception {
        TypeInformation<Row> type =
                Types.ROW_NAMED(
                        new String[] {"key", "time", "n"}, Types.STRING, Types.LONG, Types.LONG);
        List<Row> rows =
                LongStream.range(0, 264)
                        .mapToObj(row -> Row.of("key " + row % 4, row * 300_000, 1L))
                        .collect(Collectors.toList());
        rows.add(30, Row.of("key 0", YEAR_2100, 1L));
        Configuration restore = new Configuration();

        StreamExecutionEnvironment env = LocalFlink.shared().environment(1);
        Feed<Row> feed = new Feed<>(env, type, 1);
        Collected before = hourlyCounts(feed.stream(), gpu, false);
        try (RunningJob job = gpu ? new RunningJob(env) : RunningJob.onStockFlink(env)) {
            feed.send(rows.stream().limit(31), row -> 0);
            job.await("the watermark has jumped", () -> before.watermark() >= YEAR_2100 - 1);
            restore.set(
                    StateRecoveryOptions.SAVEPOINT_PATH,
                    job.stopWithSavepoint(folder, SavepointFormatType.CANONICAL));
        }

        env = LocalFlink.shared().environment(1, restore);
        feed = new Feed<>(env, type, 1);
        Collected after = hourlyCounts(feed.stream(), gpu, true);
        try (RunningJob job = gpu ? new RunningJob(env) : RunningJob.onStockFlink(env)) {
            feed.send(rows.stream(), row -> 0);
            feed.end();
            job.awaitEnd();
        }
        return after.rows();
    }

    @Test
    void aWindowRecoversFromARowDatedFarAheadAsFlinksOwnDoes() throws Exception {
        assertThat(countsAfterARowDated2100(true))
                .hasSize(89)
                .containsExactlyInAnyOrderElementsOf(countsAfterARowDated2100(false));
    }
}
