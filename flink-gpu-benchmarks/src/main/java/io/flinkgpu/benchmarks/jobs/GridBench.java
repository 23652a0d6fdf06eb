package io.flinkgpu.benchmarks.jobs;

import static java.util.Objects.requireNonNullElse;
import static org.apache.flink.util.Preconditions.checkArgument;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.benchmarks.console.Report;
import io.flinkgpu.benchmarks.results.Destination;
import io.flinkgpu.benchmarks.results.HtmlReport;
import io.flinkgpu.benchmarks.results.Run;
import io.flinkgpu.benchmarks.results.RunStore;
import io.flinkgpu.benchmarks.results.Summary;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.system.Libc;
import io.flinkgpu.tools.common.Settings;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/**
 * Times queries against stock Flink over a {@link Grid}, stores the runs, and writes their report.
 */
@Internal
public abstract class GridBench implements Callable<Integer> {
    public enum Part {
        /** Against stock Flink. */
        SPEED,
        /** flink-gpu over a tenth of the events, and over all. */
        GROWTH,
        /** Against stock Flink on RocksDB, with small budgets. */
        DISK
    }

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin Grid grid;
    @CommandLine.Mixin Workload workload;
    @CommandLine.Mixin Destination destination;

    @CommandLine.Option(
            names = "--queries",
            paramLabel = "QUERY",
            split = ",",
            description =
                    "Any of q0 to q23, nexmark for all those, tumble, uuid, or a .sql file with a"
                            + " query over Nexmark's views.")
    List<String> queries = new ArrayList<>();

    @CommandLine.Option(
            names = "--parts",
            paramLabel = "PART",
            split = ",",
            description =
                    "speed (the default); growth from a tenth of the events to all; disk, which is"
                            + " speed with --disk-budgets.")
    List<Part> parts = new ArrayList<>();

    @CommandLine.Option(
            names = "--disk-budgets",
            paramLabel = "DEVICE,HOST",
            defaultValue = "256m,768m",
            description =
                    "The budgets of table state in the part disk. By default ${DEFAULT-VALUE}.")
    String diskBudgets = "";

    @CommandLine.Option(
            names = "--stock-events-of",
            paramLabel = "NAME=N",
            split = ",",
            description =
                    "Takes the place of --stock-events for a query, or with the name disk for that"
                            + " part.")
    Map<String, Long> stockEventsOf = new HashMap<>();

    @CommandLine.Option(
            names = "--events-of",
            paramLabel = "QUERY=N",
            split = ",",
            description =
                    "Has flink-gpu read so many events to their end for a query, except in the part"
                            + " disk.")
    Map<String, Long> eventsOf = new HashMap<>();

    @CommandLine.Option(
            names = "--compared-events",
            paramLabel = "N",
            description =
                    "Over how many events the results are compared: at most --stock-events, or else"
                            + " a quarter of --events. By default 8 million, among which a window"
                            + " closes.")
    long comparedEvents = 8_000_000;

    @CommandLine.Option(
            names = "--seconds",
            paramLabel = "N",
            description = "How long a --rate is measured. By default 20.")
    int seconds = 20;

    @CommandLine.Option(
            names = "--broker-folder",
            paramLabel = "FOLDER",
            description =
                    "Where the broker keeps its log while it runs. By default java.io.tmpdir, or"
                            + " /dev/shm with --exactly-once.")
    @Nullable Path brokerFolder;

    /** The names of those that a part runs without {@code --queries}. */
    protected abstract List<String> defaultQueries(Part part);

    @Override
    public final Integer call() throws Exception {
        checkArgument(
                comparedEvents > 0
                        && seconds > 0
                        && Stream.of(eventsOf, stockEventsOf)
                                .flatMap(counts -> counts.values().stream())
                                .allMatch(count -> count > 0),
                "--compared-events, --events-of, --stock-events-of and --seconds need positive"
                        + " numbers.");
        List<Engine> engines =
                grid.settings().stream().map(Settings::startEngine).distinct().toList();
        Workload.Size size = workload.sizeFor(engines, grid.exactlyOnce);
        Map<Events, List<Series.Match>> matches =
                matches(engines, size).stream()
                        .collect(
                                Collectors.groupingBy(
                                        match -> match.query().events(),
                                        LinkedHashMap::new,
                                        Collectors.toList()));
        long compared = Math.min(comparedEvents, size.prefix());
        BrokerFolder folder =
                brokerFolder(matches.keySet(), compared + (grid.rates.isEmpty() ? size.all() : 0));
        Progress progress =
                new Progress(
                        command.commandLine().getErr(),
                        Libc.isatty(Libc.STDERR) == 1,
                        matches.entrySet().stream()
                                .mapToInt(
                                        each ->
                                                grid.encodings(each.getKey()).size()
                                                        * Series.steps(
                                                                each.getValue(), workload.runs))
                                .sum());
        Report report = new Report(command.commandLine().getOut(), progress::clear);
        engines.forEach(engine -> report.line("Engine: %s", Settings.describe(engine.name())));
        try (RunStore store = RunStore.open(destination.database())) {
            Series series =
                    new Series(
                            new Series.Method(
                                    engines,
                                    size.all(),
                                    compared,
                                    workload.runs,
                                    Duration.ofSeconds(seconds)),
                            store,
                            report,
                            progress);
            try {
                run(series, matches, folder);
            } finally {
                // Also after a failure, for the runs before it.
                progress.clear();
                Summary.print(series.runs(), command.commandLine().getOut());
                HtmlReport.write(store.runs(), destination.report());
            }
            engines.forEach(report::memory);
            if (!grid.exactlyOnce && grid.rates.isEmpty()) {
                report.line("Checkpoints are 180 s apart, so a short run has none.");
            }
            report.line(
                    "The runs are in %s, and their report is %s.",
                    destination.database(), destination.report());
            checkState(
                    series.differing().isEmpty(),
                    "The results differ, so there is no figure for %s.",
                    series.differing());
        }
        return 0;
    }

    /** Throws unless it has room for so many events of each data set, one at a time. */
    private BrokerFolder brokerFolder(Set<Events> dataSets, long count) throws Exception {
        BrokerFolder folder =
                BrokerFolder.of(
                        requireNonNullElse(
                                brokerFolder,
                                grid.exactlyOnce
                                        ? BrokerFolder.IN_MEMORY
                                        : BrokerFolder.TEMPORARY));
        for (Events events : dataSets) {
            for (EventEncoding encoding : grid.encodings(events)) {
                // The results of q0 take 60% of the room of its input.
                folder.checkRoomFor(
                        count * encoding.storedBytes(events) * (grid.exactlyOnce ? 1.6 : 1));
            }
        }
        return folder;
    }

    private void run(Series series, Map<Events, List<Series.Match>> matches, BrokerFolder folder)
            throws Exception {
        for (Map.Entry<Events, List<Series.Match>> each : matches.entrySet()) {
            for (EventEncoding encoding : grid.encodings(each.getKey())) {
                // A broker for each, since its folder may hold only one topic.
                try (Rig rig =
                        new Rig(grid.slots(), grid.settings().get(0).configuration(), folder)) {
                    series.run(rig, each.getKey(), encoding, each.getValue());
                }
            }
        }
    }

    private List<Query> queriesOf(Part part) throws IOException {
        if (!parts.contains(part) && !(parts.isEmpty() && part == Part.SPEED)) {
            return List.of();
        } else if (queries.isEmpty()) {
            return grid.rates.isEmpty() ? named(defaultQueries(part)) : List.of(NexmarkQuery.Q0);
        }
        List<Query> chosen = new ArrayList<>(named(queries));
        // Beside other parts, one that has a choice of its own keeps to that.
        if (parts.size() > 1 && !defaultQueries(part).equals(defaultQueries(Part.SPEED))) {
            chosen.retainAll(Queries.named(defaultQueries(part)));
        }
        return chosen;
    }

    /** The point of q10 is its files, so it writes to Kafka only if it is named. */
    private List<Query> named(List<String> names) throws IOException {
        boolean withQ10 =
                !grid.exactlyOnce
                        || names.stream().anyMatch(name -> name.strip().equalsIgnoreCase("q10"));
        return Queries.named(names).stream()
                .filter(query -> withQ10 || !query.equals(NexmarkQuery.Q10))
                .toList();
    }

    private List<Series.Match> matches(List<Engine> engines, Workload.Size size)
            throws IOException {
        List<String> names = engines.stream().map(Engine::name).toList();
        List<Query> timed = queriesOf(Part.SPEED);
        List<Query> growing = queriesOf(Part.GROWTH);
        List<Series.Match> matches = new ArrayList<>();
        for (Query query : Stream.concat(timed.stream(), growing.stream()).distinct().toList()) {
            long prefix = stockEvents(query.toString(), size);
            long events = ownEvents(query, growing.contains(query), size);
            byStockSetup(grid.setups(names, List.of()))
                    .forEach(
                            setups ->
                                    matches.add(
                                            new Series.Match(
                                                    query,
                                                    setups,
                                                    events,
                                                    timed.contains(query) ? prefix : 0,
                                                    growing.contains(query))));
        }
        for (Query query : queriesOf(Part.DISK)) {
            long prefix = stockEvents("disk", size);
            byStockSetup(grid.setups(names, List.of(diskBudgets.replace(',', ':'))))
                    .forEach(
                            setups ->
                                    matches.add(
                                            new Series.Match(
                                                    query, setups, size.all(), prefix, false)));
        }
        matches.forEach(this::check);
        return matches;
    }

    /** Those that flink-gpu reads. */
    private long ownEvents(Query query, boolean growth, Workload.Size size) {
        Long given = eventsOf.get(query.toString());
        if (given != null) {
            return Math.min(size.all(), given);
        } else if (grid.exactlyOnce) {
            return growth ? size.all() : Series.UNTIL_FAIR;
        }
        // The disk would not hold the files of the whole topic.
        return query.equals(NexmarkQuery.Q10)
                ? Math.min(stockEvents(query.toString(), size), size.prefix())
                : size.all();
    }

    private long stockEvents(String name, Workload.Size size) {
        Long given = stockEventsOf.getOrDefault(name, workload.stockEvents);
        return given == null ? Series.UNTIL_FAIR : Math.min(size.all(), given);
    }

    private static Collection<List<Run.Setup>> byStockSetup(List<Run.Setup> setups) {
        return setups.stream()
                .collect(
                        Collectors.groupingBy(
                                Run.Setup::onStock, LinkedHashMap::new, Collectors.toList()))
                .values();
    }

    private void check(Series.Match match) {
        checkArgument(
                grid.rates.isEmpty() || SteadyLoad.QUERIES.contains(match.query()),
                "--rate is for the queries %s, but not for %s.",
                SteadyLoad.QUERIES,
                match.query());
        checkArgument(
                !match.query().equals(Queries.TUMBLE)
                        || grid.formats.stream().allMatch(EventEncoding.JSON::equals),
                "The query tumble reads only --format json.");
    }
}
