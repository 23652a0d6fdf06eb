package io.flinkgpu.benchmarks.state;

import static io.flinkgpu.core.api.Expressions.col;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.operators.api.GpuBatch;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.TableState;
import io.flinkgpu.operators.api.TableStateDescriptor;
import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import java.util.Arrays;
import java.util.LongSummaryStatistics;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.execution.CheckpointType;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.types.Row;
import org.jspecify.annotations.Nullable;

/**
 * A running job that keeps one row for each key in table state, through the public API. {@link
 * CheckpointBench} creates it, sends it rows from the command's thread, and closes it, which
 * cancels the job.
 */
final class RowPerKeyJob implements AutoCloseable {
    /** The size of a row: its key, its version and its random data. */
    static final int ROW_BYTES = 1024;

    private static final int DATA_BYTES = ROW_BYTES - Long.BYTES - Integer.BYTES;
    private static final String COLUMNS = "id BIGINT, version INT, data BYTES";
    private static final TypeInformation<Row> ROW_TYPE =
            Types.ROW_NAMED(
                    new String[] {"id", "version", "data"},
                    Types.LONG,
                    Types.INT,
                    Types.PRIMITIVE_ARRAY(Types.BYTE));
    private static final int ROWS_PER_SEND = 4096;

    private final LocalFlink flink;
    private final Feed<Row> feed;
    private final Collected answers;
    private final JobClient client;
    private final CompletableFuture<JobExecutionResult> result;

    /**
     * Starts the job, and returns once all its tasks are running and so have restored their state.
     */
    RowPerKeyJob(LocalFlink flink, StreamExecutionEnvironment env) throws Exception {
        this.flink = flink;
        feed = new Feed<>(env, ROW_TYPE, env.getParallelism());
        answers =
                Collected.from(
                        GpuStream.fromDataStream(feed.stream())
                                .keyBy("id")
                                .process(
                                        TableStateDescriptor.of("profiles", COLUMNS),
                                        COLUMNS,
                                        RowPerKeyJob::answerOrUpdate)
                                .toDataStream()
                                .map(RowPerKeyJob::describe, Types.STRING));
        client = env.executeAsync("profiles");
        result = client.getJobExecutionResult();
        await(
                () ->
                        graph().getState() == JobStatus.RUNNING
                                && StreamSupport.stream(
                                                graph().getAllExecutionVertices().spliterator(),
                                                false)
                                        .allMatch(
                                                task ->
                                                        task.getExecutionState()
                                                                == ExecutionState.RUNNING));
    }

    /**
     * Returns the stored rows of a batch whose rows have no data, and stores any other batch. The
     * benchmark never mixes lookups and updates in one batch.
     */
    private static @Nullable GpuBatch answerOrUpdate(GpuBatch batch, TableState state) {
        if (batch.filter(col("data").isNull()).rowCount() > 0) {
            return state.get();
        }
        state.update(batch);
        return null;
    }

    private static byte[] data(long id, int version) {
        byte[] data = new byte[DATA_BYTES];
        new SplittableRandom(new SplittableRandom(id).nextLong() + version).nextBytes(data);
        return data;
    }

    private static String describe(Row row) {
        long id = row.<Long>getFieldAs("id");
        int version = row.<Integer>getFieldAs("version");
        return Arrays.equals(row.<byte[]>getFieldAs("data"), data(id, version))
                ? id + "=" + version
                : id + " is damaged";
    }

    void write(int[] ids, int version) throws Exception {
        send(ids, id -> Row.of((long) id, version, data(id, version)));
    }

    /**
     * Looks these keys up and ends the job. Throws unless the state has exactly one row for each
     * key, with the expected version.
     */
    void verify(int[] ids, IntUnaryOperator versionOf) throws Exception {
        send(ids, id -> Row.of((long) id, null, null));
        feed.end();
        result.get();
        checkState(
                answers.rows().stream()
                        .sorted()
                        .toList()
                        .equals(
                                IntStream.of(ids)
                                        .mapToObj(id -> id + "=" + versionOf.applyAsInt(id))
                                        .sorted()
                                        .toList()),
                "The restored state has other rows than were written, so there is no figure.");
    }

    private void send(int[] ids, IntFunction<Row> row) throws Exception {

        for (int from = 0; from < ids.length; from += ROWS_PER_SEND) {
            feed.send(
                    Arrays.stream(ids, from, Math.min(ids.length, from + ROWS_PER_SEND))
                            .mapToObj(row),
                    any -> 0);
        }
        await(feed::isDone);
    }

    CompletedCheckpointStats checkpoint() throws Exception {
        long id =
                flink.cluster()
                        .triggerCheckpoint(client.getJobID(), CheckpointType.CONFIGURED)
                        .get();
        await(() -> latestCheckpoint().filter(stats -> stats.getCheckpointId() == id).isPresent());
        return latestCheckpoint().orElseThrow();
    }

    private Optional<CompletedCheckpointStats> latestCheckpoint() throws Exception {
        return Optional.ofNullable(
                graph().getCheckpointStatsSnapshot().getHistory().getLatestCompletedCheckpoint());
    }

    /** Returns the statistics of a gauge of table state over all subtasks. */
    LongSummaryStatistics gauge(String name) {
        return JobMetrics.gauges(client.getJobID(), name).stream()
                .mapToLong(Long.class::cast)
                .summaryStatistics();
    }

    private AccessExecutionGraph graph() throws Exception {
        return flink.cluster().getExecutionGraph(client.getJobID()).get();
    }

    private void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            if (result.isDone()) {
                throw new IllegalStateException("The job has ended early: " + result.get());
            }
            Thread.sleep(10);
        }
    }

    @Override
    public void close() {
        if (!result.isDone()) {
            client.cancel().join();
        }
        result.exceptionally(cancelled -> null).join();
    }
}
