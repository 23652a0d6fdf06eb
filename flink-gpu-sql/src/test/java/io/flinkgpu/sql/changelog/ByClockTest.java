package io.flinkgpu.sql.changelog;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.types.RowKind;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The keyed operators that go by processing time, with results that do not depend on it. */
class ByClockTest {
    private static final String EVENTS = "(SELECT *, PROCTIME() AS p FROM events)";

    @Test
    void sessionsAndIntervalsEndByTheClock(@TempDir Path folder) throws Exception {
        String joined =
                "SELECT a.id, b.id FROM "
                        + EVENTS
                        + " a LEFT JOIN (SELECT *, PROCTIME() AS p FROM others) b ON a.k = b.k AND"
                        + " b.p BETWEEN a.p - INTERVAL '%1$s' SECOND AND a.p + INTERVAL '%1$s'"
                        + " SECOND";
        List<ChangelogQueryCase> cases =
                List.of(
                        ChangelogQueryCase.sql(
                                "Session",
                                "SELECT k, SUM(v) FROM "
                                        + EVENTS
                                        + " GROUP BY k, SESSION(p, INTERVAL '0.2' SECOND)"),
                        ChangelogQueryCase.stream(
                                "Session",
                                "events",
                                streams ->
                                        streams.apply("events")
                                                .keyBy("k")
                                                .session(Duration.ofMillis(200))
                                                .inProcessingTime()
                                                .aggregate(Aggregates.sum(Expressions.col("v")))
                                                .select("k", "sum_v")),
                        ChangelogQueryCase.sql("IntervalJoin", joined.formatted("0.2")),
                        ChangelogQueryCase.sql("IntervalJoin", joined.formatted("99")));
        ChangelogTestJob job = new ChangelogTestJob(cases, true, new Configuration(), folder);
        try (RunningJob running = new RunningJob(job.env)) {
            job.feed(
                    running,
                    name ->
                            name.equals("events")
                                    ? List.of(ChangelogInputs.of(RowKind.INSERT, 1, 7, 0))
                                    : List.of(),
                    0);
            running.await(
                    "the first session and interval have ended",
                    () -> job.results.stream().limit(3).noneMatch(table -> table.rows().isEmpty()));
            job.feed(
                    running,
                    name ->
                            List.of(
                                    ChangelogInputs.of(
                                            RowKind.INSERT, 20, name.equals("events") ? 8 : 7, 0)),
                    0);
            running.await(
                    "the second have ended",
                    () ->
                            job.results.stream()
                                    .limit(3)
                                    .allMatch(table -> table.rows().size() == 2));
        }

        assertThat(job.results.get(0).rows())
                .containsExactly("+I[7, 1]", "+I[8, 20]")
                .isEqualTo(job.results.get(1).rows());
        assertThat(job.results.get(2).rows()).containsExactly("+I[1, null]", "+I[20, null]");
        assertThat(job.results.get(3).rows()).containsExactly("+I[1, 20]");
    }
}
