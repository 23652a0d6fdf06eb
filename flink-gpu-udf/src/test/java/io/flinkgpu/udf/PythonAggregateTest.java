package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.when;
import static io.flinkgpu.operators.api.Aggregates.callAggregate;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.countDistinct;
import static io.flinkgpu.operators.api.Aggregates.max;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static io.flinkgpu.udf.UdfTestJob.python;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.operators.api.Aggregate;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.types.Row;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares aggregates in Python with the built-in aggregates that they imitate. */
class PythonAggregateTest {
    private static final Expression N = col("n");
    private static final TypeInformation<Row> ROW =
            Types.ROW_NAMED(new String[] {"k", "n", "at"}, Types.STRING, Types.LONG, Types.LONG);
    private static final Path SAVEPOINTS = Path.of("flink-gpu-udf/src/test/savepoints");
    private static final String[] SMALL = {
        "gpu.batch.max-rows", "90", "pipeline.max-parallelism", "8"
    };
    private static final Duration TENTH = Duration.ofMillis(100);

    private static Aggregate py(String name, Expression... arguments) {
        return callAggregate(python().aggregate(name), arguments);
    }

    private static List<WindowedGpuStream> windows(KeyedGpuStream keyed) {
        return List.of(
                keyed.tumble(TENTH),
                keyed.hop(TENTH.multipliedBy(3), TENTH),
                keyed.hop(TENTH, TENTH.multipliedBy(2)),
                keyed.cumulate(TENTH.multipliedBy(4), TENTH),
                keyed.session(Duration.ofMillis(25)));
    }

    private static Stream<Row> rows(long seed, int first) {
        Random random = new Random(seed);
        return Stream.generate(
                        () ->
                                Row.of(
                                        random.nextInt(9) == 0 ? null : "k" + random.nextInt(6),
                                        random.nextInt(4) == 0 ? null : (long) random.nextInt(10),
                                        (long) first + random.nextInt(1000)))
                .limit(300);
    }

    /**
     * Returns two results for each kind of window: that of the Python aggregates, and then that of
     * the built-in ones.
     */
    private static List<Collected> build(Feed<Row> feed) {
        Expression large = N.isGreater(7);
        List<Collected> results = new ArrayList<>();
        for (WindowedGpuStream window :
                windows(GpuStream.fromDataStream(feed.stream()).keyBy("k"))) {
            results.add(
                    Collected.from(
                            window.aggregate(
                                            py("total", N),
                                            countDistinct(N),
                                            py("greatest_of", N).filter(large),
                                            count(),
                                            py("values", N.plus(1)),
                                            min(N).filter(large))
                                    .select(
                                            col("k"),
                                            col("window_start"),
                                            col("window_end"),
                                            col("total"),
                                            col("count_distinct_n"),
                                            col("greatest_of"),
                                            col("count"),
                                            when(col("values").isNull(), 0L)
                                                    .otherwise(col("values")),
                                            col("min_n"))
                                    .toDataStream()));
            results.add(
                    Collected.from(
                            window.aggregate(
                                            sum(N),
                                            countDistinct(N),
                                            max(N).filter(large),
                                            count(),
                                            count(N),
                                            min(N).filter(large))
                                    .toDataStream()));
        }
        return results;
    }

    @Test
    void eachKindOfWindowAgreesThroughLateRowsAndARescaling(@TempDir Path folder) throws Exception {

        UdfTestJob before = new UdfTestJob(1, SMALL);
        Feed<Row> feed = new Feed<>(before.env, ROW, 1);
        List<Collected> first = build(feed);
        String savepoint;
        try (RunningJob job = new RunningJob(before.env)) {
            feed.send(rows(1, 0), row -> row.<Long>getFieldAs(2));
            feed.watermark(649);
            job.await(
                    "windows close",
                    () -> first.stream().allMatch(each -> each.watermark() == 649));
            savepoint = job.stopWithSavepoint(folder, SavepointFormatType.CANONICAL);
        }

        String created = System.getProperty("flinkgpu.test.write-savepoint");
        if (created != null) {
            FileUtils.copy(
                    new org.apache.flink.core.fs.Path(savepoint),
                    new org.apache.flink.core.fs.Path(SAVEPOINTS.resolve(created).toUri()),
                    false);
        }
        assertPairsAgree(first);
        restoreAndFinish(savepoint);
    }

    /** Never change an old savepoint, nor {@link #build}. */
    @ParameterizedTest
    @ValueSource(strings = "v2")
    void aStoredSavepointOpensWhole(String name) throws Exception {
        restoreAndFinish(SAVEPOINTS.resolve(name).toUri().toString());
    }

    private static void restoreAndFinish(String savepoint) throws Exception {
        UdfTestJob after = new UdfTestJob(2, SMALL);
        after.env.configure(
                new Configuration().set(StateRecoveryOptions.SAVEPOINT_PATH, savepoint));
        Feed<Row> feed = new Feed<>(after.env, ROW, 1);
        List<Collected> second = build(feed);
        // A restore starts event time afresh.
        feed.watermark(649);
        // Whether a late row joins a session depends on where batches end.
        feed.send(
                rows(2, 300).filter(row -> Math.abs(row.<Long>getFieldAs(2) - 550) > 100),
                row -> row.<Long>getFieldAs(2));
        feed.end();
        JobID job = RunningJob.run(after.env);

        TestPython.assertUsedEngineMemory(job);
        assertThat(JobMetrics.counter(job, "GpuFunctionWindow", "numLateRecordsDropped"))
                .isPositive()
                .isEqualTo(JobMetrics.counter(job, "GpuWindow", "numLateRecordsDropped"));
        assertPairsAgree(second);
    }

    private static void assertPairsAgree(List<Collected> results) {
        for (int pair = 0; pair < results.size(); pair += 2) {
            assertThat(timedRows(results.get(pair)))
                    .isNotEmpty()
                    .isEqualTo(timedRows(results.get(pair + 1)));
        }
    }

    private static List<String> timedRows(Collected results) {
        return results.events().stream()
                .filter(event -> !event.startsWith("watermark"))
                .sorted()
                .toList();
    }

    @Test
    void aGroupHasItsRowsInOrderAlsoInProcessingTime() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "2");
        Feed<Row> feed = new Feed<>(jobs.env, ROW, 1);
        WindowedGpuStream windows =
                GpuStream.fromDataStream(feed.stream()).keyBy(new Expression[0]).tumble(TENTH);
        Aggregate inOrder = py("in_order", N, col("k"));
        Collected byTime =
                Collected.from(windows.aggregate(inOrder).select("in_order").toDataStream());
        Collected byClock =
                Collected.from(
                        windows.inProcessingTime()
                                .aggregate(inOrder)
                                .select("in_order")
                                .toDataStream());

        try (RunningJob job = new RunningJob(jobs.env)) {
            feed.send(
                    Stream.of(3L, 1L, 5L, 2L, 4L).map(n -> Row.of("x", n, n)),
                    row -> row.<Long>getFieldAs(2));
            feed.watermark(100);
            job.await(
                    "all rows are in a result",
                    () -> byClock.rows().toString().contains("4x") && !byTime.rows().isEmpty());
        }

        assertThat(byTime.rows()).containsExactly("+I[[3x, 1x, 5x, 2x, 4x]]");
        assertThat(byClock.rows().toString().replaceAll("\\D", "")).isEqualTo("31524");
    }
}
