package io.flinkgpu.e2e.changelog;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Each operator has Flink's own test for late rows. Both sides get the same rows between the same
 * watermarks.
 */
class LatenessTest {
    private static final String WINDOWS =
            "(SELECT * FROM TUMBLE(TABLE %s, DESCRIPTOR(ts), INTERVAL '5' SECOND))";

    private static final List<Case> CASES =
            List.of(
                    Case.sql(
                            "Over",
                            "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM events"),
                    Case.sql(
                            "Over",
                            "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING)"
                                    + " FROM events"),
                    Case.sql(
                            "Over",
                            "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '20'"
                                    + " SECOND PRECEDING) FROM events"),
                    Case.sql(
                            "Rank",
                            "SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY"
                                    + " ts) AS r FROM events) WHERE r = 1"),
                    Case.sql(
                            "Session",
                            "SELECT k, SESSION_START(ts, INTERVAL '3' SECOND), SUM(v) FROM events"
                                    + " GROUP BY k, SESSION(ts, INTERVAL '3' SECOND)"),
                    Case.sql(
                            "WindowRank",
                            "SELECT id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY"
                                    + " window_start, window_end, k ORDER BY v) AS r FROM "
                                    + WINDOWS.formatted("events")
                                    + ") WHERE r <= 9"),
                    Case.sql(
                            "WindowJoin",
                            "SELECT a.id, b.id FROM "
                                    + WINDOWS.formatted("events")
                                    + " a FULL JOIN "
                                    + WINDOWS.formatted("others")
                                    + " b ON a.k = b.k AND a.window_start = b.window_start AND"
                                    + " a.window_end = b.window_end"),
                    Case.sql(
                            "IntervalJoin",
                            "SELECT a.id, b.id FROM events a FULL JOIN others b ON a.k = b.k AND"
                                + " b.ts BETWEEN a.ts - INTERVAL '1' SECOND AND a.ts + INTERVAL '1'"
                                + " SECOND"),
                    Case.sql(
                            "TemporalJoin",
                            "SELECT a.id, b.v FROM events a LEFT JOIN upserts FOR SYSTEM_TIME AS OF"
                                    + " a.ts b ON a.k = b.id"));

    /** In pairs of a key and a time in tenths of a second. */
    private static Function<String, List<Row>> rows(int firstId, int... pairs) {
        return name ->
                IntStream.range(0, pairs.length / 2)
                        .mapToObj(
                                row ->
                                        Inputs.of(
                                                RowKind.INSERT,
                                                name.equals("upserts")
                                                        ? pairs[2 * row]
                                                        : firstId + row,
                                                pairs[2 * row],
                                                pairs[2 * row + 1] * 100L))
                        .filter(row -> !name.equals("upserts") || firstId == 0)
                        .toList();
    }

    private static Job run(boolean gpu, Path folder) throws Exception {
        Job job = new Job(CASES, gpu, new Configuration(), folder);
        try (RunningJob running =
                gpu ? new RunningJob(job.env) : RunningJob.onStockFlink(job.env)) {
            job.feed(running, rows(0, 1, 10, 1, 20, 1, 60, 2, 20, 3, 150), 12_000);
            // Before a key's last row and after it, for a new key, at the watermark, and joining an
            // open session.
            job.feed(running, rows(100, 1, 40, 2, 80, 4, 30, 5, 120, 3, 119, 3, 121), 13_000);
            job.feed(running, rows(200, 1, 200, 2, 200, 4, 200), 30_000);
            job.end();
            running.awaitEnd();
            assertThat(running.counter("numLateRecordsDropped")).isPositive();
        }
        return job;
    }

    @Test
    void lateRowsAreDroppedOrTakenAsFlinkDoesIt(@TempDir Path folder) throws Exception {
        run(true, folder).assertEndedIn(CASES, run(false, folder).results);
    }
}
