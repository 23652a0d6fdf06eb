package io.flinkgpu.tools.bench;

import static org.apache.flink.util.Preconditions.checkArgument;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.GpuStateBackendFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.function.ThrowingConsumer;
import org.apache.kafka.common.record.CompressionType;
import picocli.CommandLine;

/** Runs the same SQL with {@code gpu.enabled} off and on, compares the results, and times both. */
abstract class SqlBench implements Callable<Integer> {
    enum Part {
        /** Against stock Flink on the heap. */
        SPEED,
        /** flink-gpu over a tenth of the events, and over all. */
        GROWTH,
        /** Against stock Flink on RocksDB, with small budgets. */
        DISK
    }

    @CommandLine.Spec CommandLine.Model.CommandSpec command;

    @CommandLine.Mixin Workload workload;

    @CommandLine.Option(
            names = "--parts",
            paramLabel = "PART",
            split = ",",
            description =
                    "speed (the default) against stock Flink's heap state; growth from a tenth of"
                            + " the events to all; disk against stock Flink on RocksDB.")
    List<Part> parts = new ArrayList<>();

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
                    "Has flink-gpu read only so many events for a query, except in the part disk.")
    Map<String, Long> eventsOf = new HashMap<>();

    @CommandLine.Option(
            names = "--compared-events",
            paramLabel = "N",
            description =
                    "Over how many events the results are compared, at most --stock-events. By"
                            + " default 4 million.")
    long comparedEvents = 4_000_000;

    @CommandLine.Option(
            names = "--disk-budgets",
            paramLabel = "DEVICE,HOST",
            split = ",",
            defaultValue = "256m,768m",
            description =
                    "The budgets of table state in the part disk. By default ${DEFAULT-VALUE}.")
    List<String> diskBudgets = new ArrayList<>();

    @CommandLine.Option(
            names = "--format",
            paramLabel = "FORMAT",
            description = "That of the topic: json (the default), csv or avro.")
    String format = EventEncoding.JSON;

    @CommandLine.Option(
            names = "--compression",
            paramLabel = "CODEC",
            description = "That of the topic: none (the default), gzip, snappy, lz4 or zstd.")
    String compression = "none";

    /** Those of an event. */
    abstract String columns();

    /** Gives each event as JSON. */
    abstract LongFunction<String> generator();

    abstract void declare(TableEnvironment tables, Map<String, String> source);

    /** Those that a part runs. */
    abstract List<? extends Query> queries(Part part);

    @Override
    public final Integer call() throws Exception {
        checkArgument(
                diskBudgets.size() == 2,
                "--disk-budgets needs two sizes, but got %s.",
                diskBudgets);
        checkArgument(
                comparedEvents > 0
                        && Stream.of(eventsOf, stockEventsOf)
                                .flatMap(counts -> counts.values().stream())
                                .allMatch(count -> count > 0),
                "--compared-events, --events-of and --stock-events-of need positive numbers.");
        checkArgument(
                List.of(EventEncoding.JSON, "csv", "avro").contains(format),
                "--format must be json, csv or avro, but is %s.",
                format);
        checkArgument(
                Arrays.stream(CompressionType.values())
                        .anyMatch(codec -> codec.name.equals(compression)),
                "--compression must be none, gzip, snappy, lz4 or zstd, but is %s.",
                compression);
        Configuration budgets =
                new Configuration()
                        .set(GpuOptions.STATE_DEVICE_SIZE, MemorySize.parse(diskBudgets.get(0)))
                        .set(GpuOptions.STATE_HOST_SIZE, MemorySize.parse(diskBudgets.get(1)));
        Report report = new Report(command.commandLine().getOut());
        workload.run(
                report,
                this::generator,
                Duration.ofMinutes(3),
                encoding(),
                whole -> {
                    // A final checkpoint would time the writing of all state, which a job that goes
                    // on never waits for.
                    Workload.Rig rig =
                            whole.with(
                                    new Configuration()
                                            .set(
                                                    CheckpointingOptions
                                                            .ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH,
                                                    false));
                    new Runs(rig, report).all(budgets);
                });
        report.line(
                "On stock Flink in both: the sinks, and any function of a user's. Checkpoints are"
                        + " 180 s apart, so a short run has none.");
        return 0;
    }

    private EventEncoding encoding() {
        return new EventEncoding(format, compression, columns());
    }

    final StreamTableEnvironment tables(
            StreamExecutionEnvironment env, Map<String, String> source, boolean gpu) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.getConfig()
                .set(GpuOptions.ENABLED, gpu)
                .set(GpuOptions.SQL_FALLBACK, GpuOptions.Fallback.FAIL);
        declare(tables, source);
        return tables;
    }

    /** Of all the topic's events. */
    Digest digest(Workload.Rig rig, EventTopic topic, Query query, boolean gpu) throws Exception {
        StreamTableEnvironment tables =
                tables(rig.environment(), topic.optionsForFirst(topic.events()), gpu);
        return Digest.of(
                tables.toChangelogStream(tables.sqlQuery(query.sql())), query.determined());
    }

    /** Over the first so many events. */
    Measurement time(Workload.Rig rig, Query query, boolean gpu, long events) throws Exception {
        return time(
                rig,
                query,
                gpu,
                events,
                results -> TableDescriptor.forConnector("blackhole").build());
    }

    final Measurement time(
            Workload.Rig rig,
            Query query,
            boolean gpu,
            long events,
            Function<Table, TableDescriptor> sink)
            throws Exception {
        Table results =
                tables(rig.environment(), rig.topic().optionsForFirst(events), gpu)
                        .sqlQuery(query.sql());
        return Measurement.of(
                rig.flink(),
                events,
                () -> results.executeInsert(sink.apply(results)).getJobClient().orElseThrow());
    }

    /** The parts of one command. */
    private final class Runs {
        private final Workload.Rig rig;
        private final Report report;
        private final EventTopic compared;
        private final Set<Query> checked = new HashSet<>();
        private final Set<Query> differing = new LinkedHashSet<>();
        private final Map<Query, Measurement> overAll = new HashMap<>();
        private final List<Measurement> allOnGpu = new ArrayList<>();

        Runs(Workload.Rig rig, Report report) throws Exception {
            this.rig = rig;
            this.report = report;
            compared =
                    EventTopic.load(
                            rig.kafka(),
                            SqlBench.this::generator,
                            rig.topic().partitions(),
                            Math.min(comparedEvents, rig.prefix()),
                            encoding());
            report.line(
                    "Results are compared over the first %,d, which also warms both sides.",
                    compared.events());
        }

        void all(Configuration diskBudgets) throws Exception {
            if (parts.isEmpty() || parts.contains(Part.SPEED)) {
                Map<Query, List<Measurement>> medians = new LinkedHashMap<>();
                forEachAgreeing(
                        Part.SPEED,
                        query ->
                                medians.put(
                                        query,
                                        List.of(
                                                median(
                                                        rig,
                                                        query,
                                                        false,
                                                        prefixOf(query.toString())),
                                                overAll(query))));
                report.ratios(medians);
            }
            if (parts.contains(Part.GROWTH)) {
                forEachAgreeing(Part.GROWTH, this::growth);
            }
            if (parts.contains(Part.DISK)) {
                onDisk(diskBudgets);
            }
            checkState(
                    differing.isEmpty(),
                    "The results differ, so there is no figure for %s.",
                    differing);
            report.decoding(rig.flink(), allOnGpu);
        }

        private void growth(Query query) throws Exception {
            Measurement tenth = median(rig, query, true, Math.max(1, eventsOf(query) / 10));
            report.line(
                    "%s: ten times the events take %.1f times as long.",
                    query, overAll(query).seconds() / tenth.seconds());
        }

        private void onDisk(Configuration budgets) throws Exception {
            Workload.Rig stock =
                    rig.with(new Configuration().set(StateBackendOptions.STATE_BACKEND, "rocksdb"));
            Workload.Rig ours =
                    rig.with(budgets)
                            .with(
                                    new Configuration()
                                            .set(
                                                    StateBackendOptions.STATE_BACKEND,
                                                    GpuStateBackendFactory.class.getName()));
            report.line(
                    "On RocksDB, with budgets of %s on the device and %s on the host:",
                    diskBudgets.get(0), diskBudgets.get(1));
            Map<Query, List<Measurement>> medians = new LinkedHashMap<>();
            forEachAgreeing(
                    Part.DISK,
                    query ->
                            medians.put(
                                    query,
                                    List.of(
                                            median(stock, query, false, prefixOf("disk")),
                                            median(ours, query, true, rig.topic().events()))));
            report.ratios(medians);
        }

        private long prefixOf(String name) {
            return Math.min(rig.topic().events(), stockEventsOf.getOrDefault(name, rig.prefix()));
        }

        private long eventsOf(Query query) {
            return Math.min(
                    rig.topic().events(), eventsOf.getOrDefault(query.toString(), Long.MAX_VALUE));
        }

        /** A query is compared just before its first timed run, which that warms. */
        private void forEachAgreeing(Part part, ThrowingConsumer<Query, Exception> work)
                throws Exception {
            for (Query query : queries(part)) {
                if (checked.add(query)) {
                    compare(query);
                }
                if (!differing.contains(query)) {
                    work.accept(query);
                }
            }
        }

        private void compare(Query query) throws Exception {
            Digest expected = digest(rig, compared, query, false);
            Digest actual = digest(rig, compared, query, true);
            if (actual.equals(expected)) {
                report.line("%s: the same %,d rows.", query, expected.rows());
            } else {
                report.line("%s: stock Flink gives %s, but flink-gpu %s.", query, expected, actual);
                differing.add(query);
            }
        }

        private Measurement overAll(Query query) throws Exception {
            if (!overAll.containsKey(query)) {
                overAll.put(query, median(rig, query, true, eventsOf(query)));
            }
            return overAll.get(query);
        }

        private Measurement median(Workload.Rig where, Query query, boolean gpu, long events)
                throws Exception {
            List<Measurement> runs = new ArrayList<>();
            for (int run = 0; run < workload.runs; run++) {
                runs.add(time(where, query, gpu, events));
            }
            allOnGpu.addAll(gpu ? runs : List.of());
            Measurement median = Measurement.median(runs);
            report.line(
                    "%s: %,d events on %s take %s s.%s",
                    query,
                    median.events(),
                    gpu ? "flink-gpu" : "stock Flink",
                    runs.stream().map(Measurement::seconds).toList(),
                    median.state());
            return median;
        }
    }
}
