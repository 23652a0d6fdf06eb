package io.flinkgpu.e2e.stored;

import static io.flinkgpu.e2e.stored.StoredJob.ALL;
import static io.flinkgpu.e2e.stored.StoredJob.BEFORE;
import static io.flinkgpu.e2e.stored.StoredJob.INPUTS;

import io.flinkgpu.e2e.Savepoints;
import io.flinkgpu.sql.changelog.ChangelogTestJob;
import io.flinkgpu.sql.changelog.Materialized;
import io.flinkgpu.testing.internal.RunningJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The {@link Savepoints} of each {@link StoredJob}, against stock Flink's run without a stop. */
class KeyedSavepointTest {
    static List<Arguments> inEventTime() throws IOException {
        List<Arguments> all = new ArrayList<>();
        for (StoredJob stored : StoredJob.inEventTime()) {
            Savepoints.names(stored.prefix()).forEach(name -> all.add(Arguments.of(name, stored)));
        }
        return all;
    }

    static List<String> byClock() throws IOException {
        return Savepoints.names(StoredJob.byClock().prefix());
    }

    @AfterEach
    void forgetResults() {
        Materialized.forgetAll();
    }

    @ParameterizedTest
    @MethodSource("inEventTime")
    void theKeyedOperatorsOpenWhole(String name, StoredJob stored, @TempDir Path scratch)
            throws Exception {
        Path savepoint = Savepoints.path(name);
        ChangelogTestJob before = stored.runUntil(savepoint, scratch);

        ChangelogTestJob after = stored.restored(savepoint, before.results);
        after.feed(BEFORE, ALL, 30);
        after.end();
        RunningJob.run(after.env);

        after.assertEndedIn(
                stored.cases(), ChangelogTestJob.onStockFlink(stored.cases(), INPUTS, ALL));
    }

    /**
     * The stored windows close once the clock has passed them. So write this savepoint where the
     * clock is not ahead of that of any machine that will run the test.
     */
    @ParameterizedTest
    @MethodSource("byClock")
    void thoseOfProcessingTimeOpenWhole(String name, @TempDir Path scratch) throws Exception {
        Path savepoint = Savepoints.path(name);
        StoredJob stored = StoredJob.byClock();
        if (!Files.exists(savepoint)) {
            ChangelogTestJob before = stored.fresh();
            try (RunningJob job = new RunningJob(before.env)) {
                before.checkpointAfterInput(job);
                job.await(
                        "a window begins",
                        () ->
                                System.currentTimeMillis()
                                                % StoredProcessingTimeCases.STEP.toMillis()
                                        < 1000);
                before.feed(0, BEFORE, 30);
                before.checkpointAfterInput(job);
                Savepoints.save(job, scratch, savepoint);
            }
        }
        List<Materialized> expected =
                ChangelogTestJob.onStockFlink(
                        new StoredProcessingTimeCases().oracles(), INPUTS, ALL);

        ChangelogTestJob after =
                stored.restored(savepoint, ChangelogTestJob.emptyResults(stored.cases(), true));
        try (RunningJob job = new RunningJob(after.env)) {
            after.feed(BEFORE, ALL, 30);
            job.await(
                    "each case has all its results",
                    () ->
                            IntStream.range(0, expected.size())
                                    .allMatch(
                                            at ->
                                                    after.results.get(at).rows().size()
                                                            >= expected.get(at).rows().size()));
            after.checkpointAfterInput(job);
        }

        after.assertEndedIn(stored.cases(), expected);
    }
}
