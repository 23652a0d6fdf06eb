package io.flinkgpu.benchmarks.results;

import static io.flinkgpu.benchmarks.results.MadeUpRun.ours;
import static io.flinkgpu.benchmarks.results.MadeUpRun.runs;
import static io.flinkgpu.benchmarks.results.MadeUpRun.stock;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ReportResultsTest {
    private static ResultGroup first(MadeUpRun... runs) {
        return new ReportResults(runs(runs)).speeds().get(0);
    }

    @Test
    void mediansAreComparedAndTheirRatiosAveragedGeometrically() {
        ResultGroup group =
                first(
                        stock("q1", 100),
                        ours("q1", 900),
                        ours("q1", 200),
                        ours("q1", 100),
                        stock("q2", 50),
                        stock("q2", 60),
                        ours("q2", 400),
                        ours("q3", 1000));
        assertThat(group.withSpeedUp()).extracting(RepeatedRuns::speedUp).containsExactly(2.0, 8.0);
        assertThat(group.geometricMean()).isCloseTo(4, within(1e-9));
    }

    @Test
    void aRunIsComparedOnlyWithItsOwnStockRuns() {
        ResultGroup group =
                first(
                        ours("q1", 100).series(2),
                        stock("q1", 1).series(1),
                        stock("q1", 1).series(3),
                        stock("q2", 1).series(2),
                        stock("q1", 1).series(2).gpu("Another"),
                        stock("q1", 1).series(2).format("csv"),
                        stock("q1", 1).series(2).parallelism(8),
                        stock("q1", 1).series(2).budget(Run.Setup.ROCKSDB),
                        stock("q1", 1).series(2).steady(1, 2));
        assertThat(group.results()).extracting(RepeatedRuns::stock).containsOnlyNulls();
    }

    @Test
    void aBudgetIsComparedWithRocksDb() {
        ResultGroup group =
                first(
                        stock("q1", 50),
                        stock("q1", 10).budget(Run.Setup.ROCKSDB),
                        ours("q1", 100).budget("1m:2m"));
        assertThat(group.results()).extracting(RepeatedRuns::speedUp).containsExactly(10.0);
    }

    @Test
    void eachQueryHasTheLatestSeriesThatRanIt() {
        ResultGroup group =
                first(
                        stock("q1", 10).series(2),
                        ours("q1", 30).series(2),
                        stock("q1", 1),
                        ours("q1", 100),
                        stock("q2", 1),
                        ours("q2", 5));
        assertThat(group.results()).extracting(RepeatedRuns::speedUp).containsExactly(3.0, 5.0);
    }

    @Test
    void theGroupWithTheMostSpeedUpsIsFirst() {
        ResultGroup group =
                first(
                        stock("q1", 1),
                        stock("q2", 1),
                        ours("q1", 2).batch(4),
                        ours("q1", 2),
                        ours("q2", 2));
        assertThat(group.results()).hasSize(2);
    }

    @Test
    void aSweepStaysWithinOneSeries() {
        ReportResults results =
                new ReportResults(
                        runs(
                                ours("q1", 2).batch(16),
                                ours("q1", 1).batch(4),
                                ours("q1", 8).batch(8).parallelism(8),
                                ours("q1", 9).batch(16).series(2)));
        assertThat(results.batchSizeSweeps()).hasSize(1);
        assertThat(results.batchSizeSweeps().get(0).results())
                .extracting(RepeatedRuns::speed)
                .containsExactly(1.0, 2.0);
    }

    @Test
    void eitherSideMayBeTooShort() {
        ResultGroup group =
                first(
                        stock("q1", 10).millis(10_000),
                        ours("q1", 10).millis(2000),
                        stock("q2", 10).millis(9999),
                        ours("q2", 10),
                        stock("q3", 10),
                        ours("q3", 10).millis(1999));
        assertThat(group.results())
                .extracting(RepeatedRuns::isTooShort)
                .containsExactly(false, true, true);
    }

    @Test
    void exactlyOnceEachSideNeedsSixSecondsAndFiveCheckpoints() {
        ResultGroup group =
                first(
                        stock("q1", 10).exactlyOnce(5).millis(6000),
                                ours("q1", 10).exactlyOnce(5).millis(6000),
                        stock("q2", 10).exactlyOnce(4), ours("q2", 10).exactlyOnce(5),
                        stock("q3", 10).exactlyOnce(5), ours("q3", 10).exactlyOnce(5).millis(5999));
        assertThat(group.results())
                .extracting(RepeatedRuns::isTooShort)
                .containsExactly(false, true, true);
    }

    @Test
    void queriesAreInNaturalOrderAndNamesakesAreNumbered() {
        List<Run.QueryText> queries =
                Stream.of("q10", "uuid", "q2", "q99999999999999999999", "q2b", "q1")
                        .map(name -> new Run.QueryText(name, ""))
                        .toList();
        QueryNames names =
                new QueryNames(
                        Stream.concat(queries.stream(), Stream.of(new Run.QueryText("q1", "new")))
                                .toList());
        assertThat(names.queries())
                .extracting(names::label)
                .containsExactly(
                        "q1 #1", "q1 #2", "q2", "q2b", "q10", "q99999999999999999999", "uuid");
    }
}
