package io.flinkgpu.sql.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.countDistinct;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** DISTINCT in cumulating windows, which count a value once for all of them. */
class DistinctWindowTest {
    private static final String CUMULATE =
            " FROM CUMULATE(TABLE %s, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '8' SECOND)"
                    + " GROUP BY k, window_start, window_end";

    static final List<ChangelogQueryCase> CASES =
            List.of(
                    ChangelogQueryCase.sql(
                            "Window",
                            "SELECT k, window_end, COUNT(*), MAX(d), COUNT(DISTINCT v),"
                                    + " SUM(DISTINCT v), COUNT(DISTINCT v) FILTER (WHERE d > 0),"
                                    + " COUNT(DISTINCT s)"
                                    + CUMULATE.formatted("events")),
                    ChangelogQueryCase.sql(
                            "Window",
                            "SELECT k, window_end, SUM(d), SUM(DISTINCT v), COUNT(DISTINCT v)"
                                    + " FILTER (WHERE d > 0), COUNT(DISTINCT s)"
                                    + CUMULATE.formatted("recent_unmatched")));

    @TempDir Path folder;

    @AfterEach
    void forgetResults() {
        Materialized.forgetAll();
    }

    private static List<Row> ids(int count, long millis) {
        return IntStream.range(0, count)
                .mapToObj(id -> ChangelogInputs.of(RowKind.INSERT, id, 1, millis))
                .toList();
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.sql.changelog.FailoverScenario#all")
    void givesTheWindowsOfStockFlink(FailoverScenario trial) throws Exception {
        trial.withoutSplit().run(CASES, folder);
    }

    @Test
    void aValueIsNotReadForEachOfItsWindows() throws Exception {
        List<ChangelogQueryCase> cases =
                List.of(
                        ChangelogQueryCase.sql(
                                "Window",
                                "SELECT COUNT(DISTINCT id) FROM CUMULATE(TABLE events,"
                                        + " DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '1' DAY)"
                                        + " GROUP BY window_start, window_end"));
        Configuration onDisk =
                new Configuration()
                        .set(GpuOptions.STATE_DEVICE_SIZE, MemorySize.ZERO)
                        .set(GpuOptions.STATE_HOST_SIZE, MemorySize.ZERO);
        ChangelogTestJob job = new ChangelogTestJob(cases, true, onDisk, folder);
        try (RunningJob running = new RunningJob(job.env)) {
            job.feed(running, name -> ids(1000, 0), Duration.ofHours(1).toMillis());
            job.feed(running, name -> List.of(), Duration.ofDays(1).toMillis());

            // A copy for each of the 1,440 windows would take more than 40 MB.
            assertThat(running.counter("numBytesFromDisk")).isBetween(1L, 1_000_000L);
        }
        assertThat(job.results.get(0).rows()).hasSize(1440).containsOnly("+I[1000]");
    }

    @Test
    void aWindowThatARestoreOpensAgainCountsItsValuesAgain() throws Exception {
        List<ChangelogQueryCase> cases =
                List.of(
                        ChangelogQueryCase.stream(
                                "Window",
                                "events",
                                streams ->
                                        streams.apply("events")
                                                .keyBy("k")
                                                .cumulate(
                                                        Duration.ofSeconds(2),
                                                        Duration.ofSeconds(1))
                                                .aggregate(
                                                        count().as("n"),
                                                        countDistinct(col("id")).as("ids"))
                                                .select("n", "ids")));
        ChangelogTestJob before = new ChangelogTestJob(cases, true, new Configuration(), folder);
        String savepoint;
        try (RunningJob running = new RunningJob(before.env)) {
            before.feed(running, name -> ids(3, 0), 1000);
            savepoint = running.stopWithSavepoint(folder, SavepointFormatType.NATIVE);
        }
        ChangelogTestJob after =
                new ChangelogTestJob(
                        cases,
                        true,
                        new Configuration().set(StateRecoveryOptions.SAVEPOINT_PATH, savepoint),
                        folder);
        try (RunningJob running = new RunningJob(after.env)) {
            after.feed(running, name -> ids(2, 0), 2000);
        }

        assertThat(before.results.get(0).rows()).containsExactly("+I[3, 3]");
        assertThat(after.results.get(0).rows()).containsExactly("+I[2, 2]", "+I[5, 3]");
    }
}
