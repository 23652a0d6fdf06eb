package io.flinkgpu.udf;

import static io.flinkgpu.core.api.Expressions.call;
import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.udf.UdfTestJob.py;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import io.flinkgpu.testing.process.Await;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests a Python worker's life cycle, and the order of its results among watermarks and barriers.
 */
class PythonWorkerTest {
    private static final Expression N = col("n");
    private static final TypeInformation<Row> NUMBER =
            Types.ROW_NAMED(new String[] {"n"}, Types.LONG);
    private static final List<String> PASSED = new CopyOnWriteArrayList<>();

    @TempDir Path gate;

    /** Records the rows and the barriers that pass through it. */
    private static final class BarrierRecorder
            implements MapFunction<Row, Row>, CheckpointedFunction {

        @Override
        public Row map(Row row) {
            PASSED.add("row " + row.getField(0));
            return row;
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) {
            PASSED.add("barrier");
        }

        @Override
        public void initializeState(FunctionInitializationContext context) {}
    }

    private static void send(Feed<Row> feed, long... numbers) {
        feed.send(Arrays.stream(numbers).mapToObj(Row::of), row -> row.<Long>getFieldAs(0));
    }

    @Test
    void aTaskGoesOnWhileItsWorkerIsBusyAndRowsComeBeforeWatermarksAndBarriers() throws Exception {
        PASSED.clear();
        UdfTestJob jobs =
                new UdfTestJob(
                        1,
                        "gpu.batch.max-rows",
                        "1",
                        "execution.checkpointing.interval",
                        "1h",
                        "execution.checkpointing.min-pause",
                        "1h");
        Feed<Row> feed = new Feed<>(jobs.env, NUMBER, 1);
        Collected results =
                Collected.from(
                        GpuStream.fromDataStream(feed.stream())
                                .select(py("behind_gate", N, gate.toString()))
                                .toDataStream()
                                .map(new BarrierRecorder()));

        try (RunningJob job = new RunningJob(jobs.env)) {
            send(feed, 1);
            feed.watermark(1);
            send(feed, 2);
            feed.watermark(2);
            job.await("both batches are with the worker", feed::isDone);
            assertThat(results.events()).isEmpty();
            Files.createFile(gate.resolve("open"));
            job.await("they leave with no further input", () -> results.watermark() == 2);
            assertThat(results.events())
                    .containsExactly("+I[1]@1", "watermark@1", "+I[2]@2", "watermark@2");

            Files.delete(gate.resolve("open"));
            send(feed, 3);
            job.await("the third is with the worker", feed::isDone);
            PASSED.clear();
            CompletableFuture<String> checkpoint =
                    LocalFlink.shared().cluster().triggerCheckpoint(job.graph().getJobID());
            Thread.sleep(300);
            Files.createFile(gate.resolve("open"));
            checkpoint.get();
            assertThat(PASSED).containsExactly("row 3", "barrier");
        }
    }

    @Test
    void aWorkerKeepsAllOfPythonPathUnderPythonSafePath(@TempDir Path folder) throws Exception {
        Path library = Files.createDirectory(folder.resolve("library"));
        Files.writeString(library.resolve("on_the_path.py"), "OFFSET = 40\n");
        Path functions =
                Files.writeString(
                        folder.resolve("importing.py"),
                        """
                        import pyarrow.compute as pc
                        from flink_gpu import udf

                        @udf(inputs=["BIGINT"], returns="BIGINT")
                        def shifted(n):
                            import on_the_path
                            return pc.add(n, on_the_path.OFFSET)
                        """);
        Path wrapper =
                Files.writeString(
                        folder.resolve("python"),
                        "#!/bin/sh\nPYTHONSAFEPATH=1 PYTHONPATH='%s' exec '%s' \"$@\"\n"
                                .formatted(library, TestPython.executable()));
        assertThat(wrapper.toFile().setExecutable(true)).isTrue();
        UdfTestJob jobs = new UdfTestJob(1, "gpu.python.executable", wrapper.toString());
        Expression shifted =
                call(PythonFunctions.load(jobs.env, functions.toString()).scalar("shifted"), N);
        assertThat(jobs.run(jobs.numbers(2L).select(shifted))).containsExactly("+I[42]");
    }

    @Test
    void aTaskHasOneWorkerForAllItsFunctions() throws Exception {
        UdfTestJob jobs = new UdfTestJob(2);
        GpuStream ids =
                GpuStream.fromDataStream(jobs.env.fromData(1L, 2L).map(Row::of, NUMBER))
                        .select(py("worker_id", N).as("n"))
                        .select(N, py("worker_id", N.plus(1)).minus(N));

        assertThat(Set.copyOf(jobs.run(ids))).hasSize(2).allMatch(row -> row.endsWith(", 0]"));
    }

    @Test
    void aFunctionsTemporaryFilesGoWithItsWorker() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1);
        String row = jobs.run(jobs.numbers(1L).select(py("temporary_folder", N))).get(0);

        assertThat(row).startsWith("+I[/");
        Await.until(
                "it is gone", () -> Files.notExists(Path.of(row.substring(3, row.length() - 1))));
    }

    @Test
    void twoJobsHaveTheirOwnCodeUnderOneName() throws Exception {
        List<Feed<Row>> feeds = new ArrayList<>();
        List<Collected> results = new ArrayList<>();
        try (Scope running = new Scope()) {
            for (int value : List.of(7, 8)) {
                Path file =
                        Files.writeString(
                                gate.resolve("f.py"),
                                "import flink_gpu\n@flink_gpu.udf(inputs='BIGINT', returns='INT')\ndef f(n): return [%d] * len(n)"
                                        .formatted(value));
                UdfTestJob jobs = new UdfTestJob(1);
                Feed<Row> feed = new Feed<>(jobs.env, NUMBER, 1);
                feeds.add(feed);
                results.add(
                        Collected.from(
                                GpuStream.fromDataStream(feed.stream())
                                        .select(
                                                call(
                                                        UdfTestJob.load(file.toString())
                                                                .scalar("f"),
                                                        N))
                                        .toDataStream()));
                running.own(new RunningJob(jobs.env));
            }
            feeds.forEach(feed -> send(feed, 1));
            Await.until(
                    "both have a result",
                    () -> results.stream().noneMatch(each -> each.rows().isEmpty()));
        }

        assertThat(results).flatMap(Collected::rows).containsExactly("+I[7]", "+I[8]");
    }

    @Test
    void aCancelWithLargeBatchesOnTheirWayLeavesNothing() throws Exception {
        UdfTestJob jobs = new UdfTestJob(1, "gpu.batch.max-rows", "20000");
        Collected.from(
                jobs.sequence(Long.MAX_VALUE - 1)
                        .select(py("behind_gate", N, gate.toString()))
                        .toDataStream());
        String[] called;

        try (RunningJob job = new RunningJob(jobs.env)) {
            job.await("the function is called", () -> Files.exists(gate.resolve("called")));
            called = Files.readString(gate.resolve("called")).split(" ", 3);
            assertThat(openFiles(called[0]))
                    .isNotEmpty()
                    .noneMatch(file -> file.startsWith("socket:"));
            assertThat(openFiles("self")).anyMatch(file -> file.contains("memfd:flink-gpu"));
        }

        Await.until(
                "the worker and its child have ended",
                () -> hasEnded(called[0]) && hasEnded(called[1]));
        Await.until(
                "its memory is gone",
                () ->
                        openFiles("self").stream()
                                .noneMatch(file -> file.contains("memfd:flink-gpu")));
        assertThat(Path.of(called[2]).getParent()).doesNotExist();
    }

    /** Returns whether a process is gone or a zombie, which an orphan is until init reaps it. */
    private static boolean hasEnded(String process) {
        try {
            return Files.readString(Path.of("/proc", process, "status")).contains("zombie");
        } catch (IOException gone) {
            return true;
        }
    }

    private static List<String> openFiles(String process) throws IOException {
        List<String> targets = new ArrayList<>();
        for (File descriptor : new File("/proc/" + process + "/fd").listFiles()) {
            try {
                targets.add(Files.readSymbolicLink(descriptor.toPath()).toString());
            } catch (NoSuchFileException closedMeanwhile) {
                // For example, the descriptor that listed the folder is closed by now.
            }
        }
        return targets;
    }
}
