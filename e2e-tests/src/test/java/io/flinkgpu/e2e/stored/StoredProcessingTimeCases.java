package io.flinkgpu.e2e.stored;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.callAggregate;
import static io.flinkgpu.operators.api.Aggregates.sum;

import io.flinkgpu.operators.api.Aggregate;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import io.flinkgpu.sql.changelog.ChangelogQueryCase;
import io.flinkgpu.sql.changelog.Total;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * The cases of the {@link StoredJob} for processing-time operators. Each result is emitted after
 * the restore, and needs a row from before the savepoint. Stored savepoints depend on the list, and
 * on its order.
 */
final class StoredProcessingTimeCases {
    static final Duration STEP = Duration.ofSeconds(10);

    private static final String EARLY = "events WHERE id < " + StoredJob.BEFORE;
    private static final String SUMS = "SELECT s, SUM(id) FROM " + EARLY + " GROUP BY s";

    private final List<ChangelogQueryCase> cases = new ArrayList<>();
    private final List<ChangelogQueryCase> oracles = new ArrayList<>();

    StoredProcessingTimeCases() {
        windows("Window", "TUMBLE(p, INTERVAL '10' SECOND)", keyed -> keyed.tumble(STEP), SUMS);
        windows(
                "Window",
                "HOP(p, INTERVAL '10' SECOND, INTERVAL '20' SECOND)",
                keyed -> keyed.hop(STEP.multipliedBy(2), STEP),
                SUMS + " UNION ALL " + SUMS);
        windows("Session", "SESSION(p, INTERVAL '10' SECOND)", keyed -> keyed.session(STEP), SUMS);

        String join =
                ("SELECT a.id, b.id FROM (SELECT *, PROCTIME() AS p FROM events) a"
                                + " JOIN (SELECT *, PROCTIME() AS p FROM others) b ON a.k = b.k AND"
                                + " (a.id < %1$d) <> (b.id < %1$d)")
                        .formatted(StoredJob.BEFORE);
        // A literal has at most three digits of days.
        String century = "INTERVAL '365' DAY(3) * 100";
        add(
                ChangelogQueryCase.sql(
                        "IntervalJoin",
                        join + " AND b.p BETWEEN a.p - " + century + " AND a.p + " + century),
                join);
    }

    List<ChangelogQueryCase> cases() {
        return cases;
    }

    /** Returns, for each case, a query without processing time that gives the same table. */
    List<ChangelogQueryCase> oracles() {
        return oracles;
    }

    /**
     * Adds four cases for a kind of window: a built-in aggregate and a user's, each in SQL and as a
     * stream.
     */
    private void windows(
            String operator,
            String sql,
            Function<KeyedGpuStream, WindowedGpuStream> windows,
            String oracle) {
        String query =
                "SELECT s, %s(id) FROM (SELECT *, PROCTIME() AS p FROM "
                        + EARLY
                        + ") GROUP BY s, "
                        + sql;
        for (boolean builtIn : List.of(true, false)) {
            String name = builtIn ? operator : "Function" + operator;
            Aggregate call = builtIn ? sum(col("id")) : callAggregate(new Total(), col("id"));
            add(ChangelogQueryCase.sql(name, query.formatted(builtIn ? "SUM" : "total")), oracle);
            add(
                    ChangelogQueryCase.stream(
                            name,
                            oracle,
                            streams ->
                                    windows.apply(
                                                    streams.apply("events")
                                                            .filter(
                                                                    col("id")
                                                                            .isLess(
                                                                                    StoredJob
                                                                                            .BEFORE))
                                                            .keyBy("s"))
                                            .inProcessingTime()
                                            .aggregate(call.as("n"))
                                            .select("s", "n")),
                    oracle);
        }
    }

    private void add(ChangelogQueryCase onGpu, String oracle) {
        cases.add(onGpu);
        oracles.add(ChangelogQueryCase.sql(onGpu.operator(), oracle));
    }
}
