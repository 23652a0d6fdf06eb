package io.flinkgpu.benchmarks.jobs;

import io.flinkgpu.benchmarks.console.Report;
import io.flinkgpu.benchmarks.results.Run;
import io.flinkgpu.benchmarks.results.RunStore;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.tools.profile.Profile;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.metrics.MetricNames;

/**
 * The runs of one command. It compares each setup's results with stock Flink's, and then times
 * both.
 */
final class Series {
    /** In the place of a number of events: a run is stopped as soon as it is long enough. */
    static final long UNTIL_FAIR = Long.MAX_VALUE;

    /**
     * A query with one of stock Flink's setups, and those of flink-gpu that are held against it.
     *
     * @param events those that flink-gpu reads, or {@link #UNTIL_FAIR}
     * @param growth whether flink-gpu is also timed over a tenth of its events
     * @param stockEvents 0 to leave stock Flink untimed
     */
    record Match(
            Query query, List<Run.Setup> setups, long events, long stockEvents, boolean growth) {
        Run.Setup stock() {
            return setups.get(0).onStock();
        }
    }

    /** What all matches have in common. */
    record Method(
            List<Engine> engines,
            long events,
            long comparedEvents,
            int runs,
            Duration steadyTime) {}

    private final Instant start = Instant.now();
    private final Run.Device device;
    private final Method method;
    private final RunStore store;
    private final Report report;
    private final Progress progress;
    private final List<Run> runs = new ArrayList<>();
    private final Set<Query> differing = new LinkedHashSet<>();

    Series(Method method, RunStore store, Report report, Progress progress) throws IOException {
        this.device = Machine.describe();
        this.method = method;
        this.store = store;
        this.report = report;
        this.progress = progress;
    }

    /** Those of the {@link Progress} of one {@link #run}. */
    static int steps(List<Match> matches, int runs) {
        return 1 + matches.stream().mapToInt(match -> 1 + timedSteps(match, runs)).sum();
    }

    private static int timedSteps(Match match, int runs) {
        return runs
                * (Long.signum(match.stockEvents())
                        + match.setups().size() * (match.growth() ? 2 : 1));
    }

    List<Run> runs() {
        return List.copyOf(runs);
    }

    Set<Query> differing() {
        return differing;
    }

    /** The matches' queries all read these events. The first engine's fetch is timed. */
    void run(Rig rig, Events events, EventEncoding encoding, List<Match> matches) throws Exception {
        Engine engine = method.engines().get(0);
        progress.next("Loading " + events + " as " + encoding.format());
        EventTopic compared = rig.load(events::generator, method.comparedEvents(), encoding);
        EventTopic timed =
                matches.get(0).stock().rate() > 0
                        ? compared
                        : rig.loadAndFetch(
                                events::generator,
                                method.events(),
                                encoding,
                                engine,
                                method.runs(),
                                report);
        boolean exactlyOnce = matches.get(0).stock().isExactlyOnce();
        if (exactlyOnce) {
            rig.writeAlone(timed, method.runs(), report);
        }
        report.line(
                "%s are compared over the first %,d events, which also warms both sides.",
                exactlyOnce ? "Committed results" : "Results", compared.events());
        Timer timer =
                new Timer(
                        rig,
                        engine,
                        timed,
                        encoding,
                        new Run.DataSet(
                                events.toString(),
                                encoding.format(),
                                encoding.compression(),
                                timed.partitions(),
                                (int) (timed.bytes() / timed.events()),
                                encoding.batchBytes()));
        for (Match match : matches) {
            if (agree(rig, compared, match)) {
                timer.time(match);
            } else {
                differing.add(match.query());
                progress.skip(timedSteps(match, method.runs()));
            }
        }
        report.decoding(rig.flink, timer.jobs);
    }

    private boolean agree(Rig rig, EventTopic topic, Match match) throws Exception {
        progress.next(match.query() + ": comparing results");
        Digest expected = new QueryJobs(rig, match.query(), match.stock()).digest(topic);
        for (Run.Setup setup : match.setups()) {
            Digest actual = new QueryJobs(rig, match.query(), setup).digest(topic);
            if (!actual.equals(expected)) {
                report.line(
                        "%s: stock Flink gives %s, but %s gives %s.",
                        match.query(), expected, describe(setup), actual);
                return false;
            }
        }
        report.line("%s: the same %,d rows.", match.query(), expected.rows());
        return true;
    }

    /** Times jobs over one topic. */
    private final class Timer {
        private final Rig rig;
        private final Engine engine;
        private final EventTopic topic;
        private final EventEncoding encoding;
        private final Run.DataSet data;
        private final List<JobID> jobs = new ArrayList<>();

        Timer(Rig rig, Engine engine, EventTopic topic, EventEncoding encoding, Run.DataSet data) {
            this.rig = rig;
            this.engine = engine;
            this.topic = topic;
            this.encoding = encoding;
            this.data = data;
        }

        /** The sides take turns, so that a change in the machine's speed meets both. */
        void time(Match match) throws Exception {
            for (int round = 0; round < method.runs(); round++) {
                if (match.stockEvents() > 0) {
                    keep(time(match.query(), match.stock(), match.stockEvents()));
                }
                for (Run.Setup setup : match.setups()) {
                    Run run = time(match.query(), setup, match.events());
                    keep(run);
                    if (match.growth()) {
                        Run tenth = time(match.query(), setup, Math.max(1, match.events() / 10));
                        report.line(
                                "%s: ten times the events take %.1f times as long.",
                                match.query(), run.seconds() / tenth.seconds());
                    }
                }
            }
        }

        private void keep(Run run) throws Exception {
            store.add(run);
            runs.add(run);
        }

        private Run time(Query query, Run.Setup setup, long events) throws Exception {
            progress.next(query + " on " + describe(setup));
            QueryJobs each = new QueryJobs(rig, query, setup);
            SteadyLoad.Result steady =
                    setup.rate() > 0
                            ? new SteadyLoad(each, encoding, method.steadyTime())
                                    .run(engine, progress)
                            : null;
            Measurement job =
                    steady != null
                            ? steady.measurement()
                            : each.time(topic, events, progress, report);
            jobs.add(job.job());
            report.line(
                    "%s: %,d events on %s take %.2f s.%s",
                    query, job.events(), describe(setup), job.time().toMillis() / 1e3, job.state());
            Run.Traffic traffic = traffic(job.job(), setup);
            if (hasKernels(setup) && traffic.rowsProducedDirectly() < traffic.rowsWritten()) {
                report.line(
                        "%s: %,d of %,d rows were not produced directly, but through Kafka's"
                                + " producer.",
                        query,
                        traffic.rowsWritten() - traffic.rowsProducedDirectly(),
                        traffic.rowsWritten());
            }
            return new Run(
                    start,
                    device,
                    new Run.Query(query.toString(), query.sql()),
                    data,
                    setup,
                    job.events(),
                    job.time(),
                    job.cpu(),
                    job.checkpoints(),
                    new Run.Peaks(
                            job.peakHeapBytes(),
                            job.state().device(),
                            job.state().host(),
                            job.state().stored()),
                    setup.isStock() ? "all" : stockOperators(job.job()),
                    traffic,
                    steady == null ? null : steady.latency(),
                    Profile.of(rig.flink, job.job()));
        }

        private Run.Traffic traffic(JobID job, Run.Setup setup) {
            return new Run.Traffic(
                    setup.sink().equals(Run.Setup.OWN_SINK)
                            ? 0
                            : rig.flink.counter(job, MetricNames.NUM_RECORDS_SEND),
                    rig.flink.counter(job, "numRowsProducedDirectly"),
                    rig.flink.counter(job, "numBytesDecompressedOnGpu"));
        }
    }

    private boolean hasKernels(Run.Setup setup) {
        return method.engines().stream()
                .anyMatch(
                        engine ->
                                engine.name().equals(setup.engine())
                                        && engine.kernels().isPresent());
    }

    private static String describe(Run.Setup setup) {
        return (setup.isStock() ? "stock Flink" : setup.engine())
                + " (parallelism "
                + setup.parallelism()
                + (setup.isStock() ? "" : ", batches of " + new MemorySize(setup.batchBytes()))
                + (setup.stateBudget().isEmpty() ? "" : ", state " + setup.stateBudget())
                + ")";
    }

    private static String stockOperators(JobID job) {
        Set<String> ours =
                JobMetrics.stages(job).stream()
                        .map(JobMetrics.Timed::operator)
                        .collect(Collectors.toSet());
        // A table without a name has the connector's, between marks that mean nothing here.
        return JobMetrics.operators(job).stream()
                .filter(name -> !ours.contains(name) && !name.startsWith("Gpu"))
                .map(name -> name.replaceAll("\\*anonymous_|\\$\\d+\\*|\\[\\d+]", ""))
                .distinct()
                .collect(Collectors.joining(", "));
    }
}
