package io.flinkgpu.e2e.changelog;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.testing.internal.RunningJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * As {@code StoredSavepointTest}, for the keyed operators of plan version 2. For a new version of a
 * format, run this with {@code -Dflinkgpu.test.write-savepoint=NAME}, and never change an old
 * savepoint, nor these queries.
 */
class KeyedSavepointTest {
    private static final Path SAVEPOINTS = Path.of("e2e-tests/src/test/savepoints");
    private static final String PREFIX = "keyed-";
    private static final int BEFORE = 90;
    private static final int ALL = 150;
    private static final String WINDOWS =
            "(SELECT * FROM TUMBLE(TABLE %s, DESCRIPTOR(ts), INTERVAL '4' SECOND))";

    private static final List<Case> CASES =
            List.of(
                    Case.sql(
                            "GroupAggregate",
                            "SELECT k, COUNT(*), AVG(d), MIN(s), LAST_VALUE(v), SUM(DISTINCT v)"
                                    + " FILTER (WHERE d > 0) FROM changes GROUP BY k"),
                    Case.sql(
                            "GroupAggregate",
                            "SELECT s, MAX(d), FIRST_VALUE(v), COUNT(DISTINCT k) FROM events GROUP"
                                    + " BY s"),
                    Case.sql(
                            "Join",
                            "SELECT a.id, b.tags FROM changes a FULL JOIN others b ON a.k = b.k AND"
                                    + " a.v < b.v"),
                    Case.sql(
                            "IntervalJoin",
                            "SELECT a.id, b.id FROM events a LEFT JOIN others b ON a.k = b.k AND"
                                    + " b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' SECOND"),
                    Case.sql(
                            "WindowJoin",
                            "SELECT a.id, b.id FROM "
                                    + WINDOWS.formatted("events")
                                    + " a JOIN "
                                    + WINDOWS.formatted("others")
                                    + " b ON a.k = b.k AND a.window_start = b.window_start AND"
                                    + " a.window_end = b.window_end"),
                    Case.sql(
                            "TemporalJoin",
                            "SELECT a.id, b.v FROM events a JOIN upserts FOR SYSTEM_TIME AS OF a.ts"
                                    + " b ON a.k = b.id"),
                    Case.sql("Rank", "SELECT id, v FROM changes ORDER BY v DESC, id LIMIT 2"),
                    Case.sql(
                            "Rank",
                            "SELECT id, k FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER"
                                    + " BY ts) AS r FROM events) WHERE r = 1"),
                    Case.sql(
                            "WindowRank",
                            "SELECT id, r FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                    + " window_start, window_end ORDER BY d) AS r FROM "
                                    + WINDOWS.formatted("events")
                                    + ") WHERE r <= 3"),
                    Case.sql(
                            "Session",
                            "SELECT s, SUM(v), COUNT(DISTINCT k) FROM events GROUP BY s,"
                                    + " SESSION(ts, INTERVAL '1' SECOND)"),
                    Case.sql(
                            "SessionRows",
                            "SELECT id, window_end FROM SESSION(TABLE events PARTITION BY s,"
                                    + " DESCRIPTOR(ts), INTERVAL '1' SECOND)"),
                    Case.sql(
                            "Window",
                            "SELECT s, MAX(v), SUM(d) FROM recent GROUP BY s, TUMBLE(ts, INTERVAL"
                                    + " '4' SECOND)"),
                    Case.sql(
                            "Over",
                            "SELECT id, COUNT(DISTINCT v) OVER w, LAG(s, 2) OVER w, MAX(d) OVER w"
                                    + " FROM events WINDOW w AS (PARTITION BY k ORDER BY ts)"),
                    Case.sql(
                            "Over",
                            "SELECT id, SUM(DISTINCT v) OVER w, MIN(s) OVER w FROM events WINDOW w"
                                    + " AS (ORDER BY ts RANGE INTERVAL '2' SECOND PRECEDING)"));

    private final Inputs inputs = new Inputs(1, ALL);

    static List<String> names() throws IOException {
        String created = System.getProperty("flinkgpu.test.write-savepoint");
        try (Stream<Path> folders = Files.list(SAVEPOINTS)) {
            return created != null
                    ? List.of(PREFIX + created)
                    : folders.map(folder -> folder.getFileName().toString())
                            .filter(name -> name.startsWith(PREFIX))
                            .toList();
        }
    }

    @ParameterizedTest
    @MethodSource("names")
    void theKeyedOperatorsOpenWhole(String name, @TempDir Path scratch) throws Exception {
        Path savepoint = SAVEPOINTS.resolve(name).toAbsolutePath();
        Configuration config =
                new Configuration()
                        .set(GpuOptions.SQL_PLAN_VERSION, 2)
                        .set(
                                CheckpointingOptions.CHECKPOINTS_DIRECTORY,
                                scratch.toUri().toString());
        // This run gives the results up to the savepoint.
        Job before = new Job(CASES, inputs, true, 2, config, Job.nothingYet(CASES, true));
        try (RunningJob job = new RunningJob(before.env)) {
            before.feed(0, BEFORE, 30);
            before.settle(job);
            if (!Files.exists(savepoint)) {
                FileUtils.copy(
                        new org.apache.flink.core.fs.Path(
                                job.stopWithSavepoint(scratch, SavepointFormatType.CANONICAL)),
                        new org.apache.flink.core.fs.Path(savepoint.toUri()),
                        false);
            }
        }

        Job after =
                new Job(
                        CASES,
                        inputs,
                        true,
                        3,
                        config.set(
                                StateRecoveryOptions.SAVEPOINT_PATH, savepoint.toUri().toString()),
                        before.results);
        after.feed(BEFORE, ALL, 30);
        after.end();
        RunningJob.run(after.env);

        after.assertEndedIn(CASES, Job.onStockFlink(CASES, inputs, ALL));
    }
}
