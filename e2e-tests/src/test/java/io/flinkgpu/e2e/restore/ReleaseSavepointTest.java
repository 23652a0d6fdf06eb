package io.flinkgpu.e2e.restore;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.e2e.Savepoints;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.table.api.PlanReference;
import org.apache.flink.table.api.TableResult;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Restores the savepoints and checkpoints that release 8da4c13 wrote of the {@link Shops} jobs,
 * with no {@code gpu.*} option but {@code gpu.enabled}, and at another parallelism. A name is the
 * release, the API and the kind of snapshot.
 */
class ReleaseSavepointTest {
    private static final Path PLAN = Savepoints.path("8da4c13-plan.json");

    @TempDir Path scratch;

    @ParameterizedTest
    @ValueSource(
            strings = {
                "8da4c13-sql-canonical",
                "8da4c13-sql-checkpoint",
                "8da4c13-sql-native",
                "8da4c13-plan-canonical",
                "8da4c13-plan-native",
                "8da4c13-stream-canonical",
                "8da4c13-stream-native"
            })
    void eachOperatorGoesOnFromItsOwnState(String name) throws Exception {
        Shops.createTopics(name);
        Shops.send(name, "sales", "a", "x", 1000);
        Shops.send(name, "sales", "b", "y", 20);
        Shops.send(name, "refunds", "a", "x", 7);
        if (Savepoints.isWriting() && !Files.exists(Savepoints.path(name))) {
            write(name);
            return;
        }
        Shops.send(name, "sales", "a", "z", 3);
        Shops.send(name, "refunds", "a", "x", 1);

        boolean stream = name.contains("-stream-");
        Map<String, String> expected =
                Map.of(
                        "sales_totals", "{\"shop\":\"a\",\"total\":1003}",
                        "refunds_totals", "{\"shop\":\"a\",\"total\":8}",
                        "cube_totals", "\"total\":1023}",
                        "items", stream ? "\"f1\":1003}" : "\"items\":\"x,z\"}",
                        "copies", "{\"shop\":\"a\",\"amount\":1}");
        Configuration config = backendOf(name);
        config.addAll(Savepoints.restoring(Savepoints.path(name)));
        Shops shops = new Shops(name, LocalFlink.shared().environment(2, config));
        try (RunningJob job = start(name, shops)) {
            job.await("the new messages are read", () -> job.decoded() >= 2);
            for (Map.Entry<String, String> sink : expected.entrySet()) {
                job.await(
                        sink.getKey() + " has " + sink.getValue(),
                        () -> {
                            if (shops.written(sink.getKey()).stream()
                                    .anyMatch(
                                            row -> row != null && row.endsWith(sink.getValue()))) {
                                return true;
                            }
                            job.checkpoint();
                            return false;
                        });
            }
            assertThat(job.decoded()).isEqualTo(2);
        }
        assertThat(shops.written("copies")).hasSize(1);
    }

    private static Configuration backendOf(String name) {
        return new Configuration()
                .set(RestartStrategyOptions.RESTART_STRATEGY, "none")
                .set(
                        StateBackendOptions.STATE_BACKEND,
                        name.endsWith("-native")
                                ? "io.flinkgpu.state.GpuStateBackendFactory"
                                : "hashmap");
    }

    private static RunningJob start(String name, Shops shops) throws Exception {
        if (name.contains("-stream-")) {
            shops.addStreams();
            return new RunningJob(shops.env);
        }
        TableResult result =
                name.contains("-plan-")
                        ? shops.tables().loadPlan(PlanReference.fromFile(PLAN)).execute()
                        : shops.statements(Shops.STATEMENTS).execute();
        return new RunningJob(result.getJobClient().orElseThrow(), Set.of(TestEngine.name()));
    }

    /** Run with the classes of the release that the name begins with. */
    private void write(String name) throws Exception {
        // The JobManager's storage keeps all state within the metadata, which can then be moved.
        Configuration config =
                backendOf(name)
                        .set(PipelineOptions.MAX_PARALLELISM, 4)
                        .set(CheckpointingOptions.CHECKPOINT_STORAGE, "jobmanager")
                        .set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, scratch.toUri().toString())
                        .set(
                                CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
                                ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
        if (name.contains("-version1-")) {
            config.set(GpuOptions.SQL_PLAN_VERSION, 1);
        }
        if (name.contains("-plan-") && !Files.exists(PLAN)) {
            new Shops(name, LocalFlink.shared().environment(1))
                    .statements(Shops.STATEMENTS)
                    .compilePlan()
                    .writeToFile(PLAN);
        }
        Shops shops = new Shops(name, LocalFlink.shared().environment(1, config));
        String written;
        try (RunningJob job = start(name, shops)) {
            job.await("all is read", () -> job.decoded() == 3);
            // No transaction may wait for its commit, since only this broker knows it.
            job.checkpoint();
            for (String sink : List.of("sales_totals", "copies")) {
                job.await("all is committed", () -> !shops.written(sink).isEmpty());
            }
            written =
                    name.endsWith("-checkpoint")
                            ? job.checkpoint()
                            : job.stopWithSavepoint(
                                    scratch,
                                    name.endsWith("-native")
                                            ? SavepointFormatType.NATIVE
                                            : SavepointFormatType.CANONICAL);
        }
        Savepoints.copy(written, scratch, Savepoints.path(name));
    }
}
