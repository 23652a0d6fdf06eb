package io.flinkgpu.e2e.changelog;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.lastValue;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Changelogs that retract rows which they never inserted, as one read from its middle does. */
class UnmatchedRetractionTest {
    static final List<Case> GROUPS =
            List.of(
                    Case.sql(
                            "GroupAggregate",
                            "SELECT k, COUNT(*), COUNT(v), SUM(v), AVG(d), MIN(v), MAX(v), MAX(s),"
                                    + " MIN(v) FILTER (WHERE d > 0), FIRST_VALUE(v), LAST_VALUE(s)"
                                    + " FROM unmatched GROUP BY k"),
                    Case.sql(
                            "GroupAggregate",
                            "SELECT k, COUNT(DISTINCT v), SUM(DISTINCT v), COUNT(DISTINCT v) FILTER"
                                + " (WHERE d > 0), COUNT(DISTINCT s) FROM unmatched GROUP BY k"),
                    Case.sql(
                            "GroupAggregate",
                            "SELECT COUNT(*), MIN(d), MAX(v), COUNT(DISTINCT v) FROM unmatched"),
                    Case.stream(
                            "GroupAggregate",
                            "SELECT s, COUNT(*), SUM(DISTINCT v), MIN(v), LAST_VALUE(v) FROM"
                                    + " unmatched GROUP BY s",
                            streams ->
                                    streams.apply("unmatched")
                                            .keyBy("s")
                                            .aggregate(
                                                    count(),
                                                    sum(col("v")).distinct(),
                                                    min(col("v")),
                                                    lastValue(col("v")))));

    @ParameterizedTest
    @MethodSource("io.flinkgpu.e2e.changelog.Trial#all")
    void groups(Trial trial, @TempDir Path folder) throws Exception {
        trial.withoutSplit().run(GROUPS, folder);
    }
}
