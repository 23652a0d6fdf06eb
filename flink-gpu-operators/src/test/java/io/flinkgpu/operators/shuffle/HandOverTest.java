package io.flinkgpu.operators.shuffle;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HandOverTest {
    private static final TypeInformation<Row> ROWS =
            Types.ROW_NAMED(new String[] {"key", "n"}, Types.LONG, Types.LONG);
    private static final String HANDED_OVER = "numRecordsHandedOver";
    private static final int BATCH_ROWS = 10;
    private static final Semaphore RESULTS = new Semaphore(0);

    private static StreamExecutionEnvironment environment(int parallelism, boolean handOver) {
        return LocalFlink.shared()
                .environment(
                        parallelism,
                        new Configuration()
                                .set(GpuOptions.SHUFFLE_HAND_OVER, handOver)
                                .set(GpuOptions.BATCH_MAX_ROWS, BATCH_ROWS)
                                // Without a buffer timeout, only the sender flushes its channels.
                                .set(ExecutionOptions.BUFFER_TIMEOUT_ENABLED, false));
    }

    private static GpuStream rows(StreamExecutionEnvironment env, long count, long keys) {
        return GpuStream.fromDataStream(
                env.fromSequence(0, count - 1)
                        .map(number -> Row.of(number % keys, number), ROWS)
                        .assignTimestampsAndWatermarks(
                                WatermarkStrategy.<Row>noWatermarks()
                                        .withTimestampAssigner((row, previous) -> 0)));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void eachRowReachesItsKeyOnce(boolean handOver) throws Exception {
        StreamExecutionEnvironment env = environment(3, handOver);
        Collected results =
                Collected.from(
                        rows(env, 1400, 7)
                                .keyBy("key")
                                .tumble(Duration.ofSeconds(1))
                                .aggregate(count().as("rows"), sum(col("n")).as("total"))
                                .select("key", "rows", "total")
                                .toDataStream());

        JobID job = RunningJob.run(env);

        assertThat(results.rows())
                .containsExactlyInAnyOrderElementsOf(
                        LongStream.range(0, 7)
                                .mapToObj(
                                        key ->
                                                Row.of(key, 200L, 200 * key + 7 * 199 * 100)
                                                        .toString())
                                .toList());
        assertThat(LocalFlink.shared().counter(job, HANDED_OVER) > 0).isEqualTo(handOver);
    }

    private static final class SlowToOpen extends RichMapFunction<Row, Row> {
        private static final long serialVersionUID = 1L;

        @Override
        public void open(OpenContext context) throws InterruptedException {
            Thread.sleep(500);
        }

        @Override
        public Row map(Row row) {
            return row;
        }
    }

    @Test
    void aSenderDoesNotRunAheadOfAReceiverThatIsStillStarting() throws Exception {
        StreamExecutionEnvironment env = environment(1, true);
        rows(env, 200, 200)
                .keyBy("key")
                .aggregate(count())
                .toChangelogStream()
                .map(new SlowToOpen())
                .sinkTo(new DiscardingSink<>());
        assertThat(LocalFlink.shared().counter(RunningJob.run(env), HANDED_OVER)).isEqualTo(200);
    }

    @Test
    void theWaitOfAnIdleTaskShowsWhileItLasts() throws Exception {
        StreamExecutionEnvironment env = environment(1, true);
        GpuStream.fromDataStream(new Feed<>(env, ROWS, 1).stream())
                .keyBy("key")
                .aggregate(count())
                .toChangelogStream()
                .sinkTo(new DiscardingSink<>());

        try (RunningJob job = new RunningJob(env)) {
            job.await(
                    "a wait",
                    () ->
                            JobMetrics.stages(job.graph().getJobID()).stream()
                                    .anyMatch(
                                            metric ->
                                                    metric.time().stage() == Stage.WAIT
                                                            && metric.time().getValue() > 200));
        }
    }

    /** The leak check verifies that the tables which still wait at the cancel are freed. */
    @Test
    void aReceiverThatStandsStillStopsItsSenderAndCanBeCancelled() throws Exception {
        StreamExecutionEnvironment env = environment(1, true);
        rows(env, Long.MAX_VALUE, Long.MAX_VALUE)
                .keyBy("key")
                .aggregate(count())
                .toChangelogStream()
                .map(
                        row -> {
                            RESULTS.acquire();
                            return true;
                        })
                .sinkTo(new DiscardingSink<>());

        try (RunningJob job = new RunningJob(env)) {
            job.await(
                    "the sender to wait",
                    () ->
                            Thread.getAllStackTraces().values().stream()
                                            .flatMap(Stream::of)
                                            .anyMatch(
                                                    frame ->
                                                            frame.getMethodName()
                                                                    .equals("awaitProgress"))
                                    && job.counter(HANDED_OVER) >= 3 * BATCH_ROWS);
            long stopped = job.counter(HANDED_OVER);
            assertThat(stopped).isLessThan(100 * BATCH_ROWS);

            RESULTS.release(5 * BATCH_ROWS);
            job.await("the sender to go on", () -> job.counter(HANDED_OVER) > stopped);
        }
    }
}
