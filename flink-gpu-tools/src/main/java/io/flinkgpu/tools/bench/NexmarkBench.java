package io.flinkgpu.tools.bench;

import io.flinkgpu.core.GpuOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.FileUtils;
import picocli.CommandLine;

/** Runs the same SQL with {@code gpu.enabled} off and on, compares the results, and times both. */
@CommandLine.Command(
        name = "nexmark",
        description = "Times Nexmark's SQL queries on the GPU against stock Flink.")
final class NexmarkBench implements Callable<Integer> {
    private static final long MOST_COMPARED = 4_000_000;
    private static final Duration WINDOWS_TIMEOUT = Duration.ofMinutes(2);

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin Workload workload;

    @CommandLine.Option(
            names = "--queries",
            paramLabel = "QUERY",
            split = ",",
            description = "Some of ${COMPLETION-CANDIDATES}. By default all.")
    List<NexmarkQuery> queries = new ArrayList<>();

    @Override
    public Integer call() throws Exception {
        Report report = new Report(command.commandLine().getOut());
        workload.run(
                report,
                Duration.ofMinutes(3),
                "none",
                rig -> {
                    EventTopic compared =
                            EventTopic.load(
                                    rig.kafka(),
                                    rig.topic().partitions(),
                                    Math.min(MOST_COMPARED, rig.prefix()),
                                    "none");
                    report.line(
                            "Results are compared over the first %,d, which also warms both sides.",
                            compared.events());
                    Map<NexmarkQuery, List<Measurement>> medians = new LinkedHashMap<>();
                    List<Measurement> allOnGpu = new ArrayList<>();
                    for (NexmarkQuery query :
                            queries.isEmpty() ? List.of(NexmarkQuery.values()) : queries) {
                        Digest expected = digest(rig, compared, query, false);
                        digest(rig, compared, query, true).checkAgainst(expected);
                        List<Measurement> stock = new ArrayList<>();
                        List<Measurement> gpu = new ArrayList<>();
                        for (int run = 0; run < workload.runs; run++) {
                            stock.add(time(rig, query, false));
                            gpu.add(time(rig, query, true));
                        }
                        report.line(
                                "%s: the same %,d rows. Seconds on stock Flink %s, and on flink-gpu"
                                        + " %s.",
                                query,
                                expected.rows(),
                                stock.stream().map(Measurement::seconds).toList(),
                                gpu.stream().map(Measurement::seconds).toList());
                        medians.put(
                                query, List.of(Measurement.median(stock), Measurement.median(gpu)));
                        allOnGpu.addAll(gpu);
                    }
                    report.ratios(medians);
                    report.decoding(rig.flink(), allOnGpu);
                });
        report.line(
                "On stock Flink in both: the sinks, and q14's function. %s", Report.NO_CHECKPOINTS);
        return 0;
    }

    private static StreamTableEnvironment tables(
            StreamExecutionEnvironment env, Map<String, String> source, boolean gpu) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.getConfig()
                .set(GpuOptions.ENABLED, gpu)
                .set(GpuOptions.SQL_FALLBACK, GpuOptions.Fallback.FAIL);
        NexmarkTables.declare(tables, source);
        return tables;
    }

    private static Digest digest(
            Workload.Rig rig, EventTopic topic, NexmarkQuery query, boolean gpu) throws Exception {
        if (query == NexmarkQuery.Q12) {
            return totalsByBidder(rig, topic, gpu);
        }
        StreamTableEnvironment tables =
                tables(rig.environment(), topic.optionsForFirst(topic.events()), gpu);
        return Digest.of(tables.toDataStream(tables.sqlQuery(query.sql())));
    }

    /** Which window a bid falls into depends on the run, so this reads on until all have closed. */
    private static Digest totalsByBidder(Workload.Rig rig, EventTopic topic, boolean gpu)
            throws Exception {
        StreamExecutionEnvironment env = rig.environment();
        // Otherwise the results would come only with a checkpoint.
        env.getCheckpointConfig().disableCheckpointing();
        TableResult result = tables(env, topic.options(), gpu).executeSql(NexmarkQuery.Q12.sql());
        CompletableFuture<?> watchdog =
                CompletableFuture.runAsync(
                        () -> result.getJobClient().orElseThrow().cancel().join(),
                        CompletableFuture.delayedExecutor(
                                WINDOWS_TIMEOUT.toSeconds(), TimeUnit.SECONDS));
        Map<Object, Long> totals = new HashMap<>();
        try (CloseableIterator<Row> rows = result.collect()) {
            for (long missing = NexmarkEvents.bidsAmong(topic.events());
                    missing > 0 && rows.hasNext(); ) {
                Row row = rows.next();
                long bids = row.<Long>getFieldAs("bids");
                totals.merge(row.getFieldAs("bidder"), bids, Long::sum);
                missing -= bids;
            }
        } finally {
            watchdog.cancel(false);
        }
        return Digest.of(totals.entrySet());
    }

    private static Measurement time(Workload.Rig rig, NexmarkQuery query, boolean gpu)
            throws Exception {
        Path files = rig.folder().resolve("results");
        boolean toFiles = query == NexmarkQuery.Q10;
        // The disk would not hold the files of the whole topic.
        long events = gpu && !toFiles ? rig.topic().events() : rig.prefix();
        Table results =
                tables(rig.environment(), rig.topic().optionsForFirst(events), gpu)
                        .sqlQuery(query.sql());
        TableDescriptor sink =
                toFiles
                        ? TableDescriptor.forConnector("filesystem")
                                .option("path", files.toUri().toString())
                                .format("csv")
                                .partitionedBy("day", "minute")
                                .schema(
                                        Schema.newBuilder()
                                                .fromRowDataType(
                                                        results.getResolvedSchema()
                                                                .toSinkRowDataType())
                                                .build())
                                .build()
                        : TableDescriptor.forConnector("blackhole").build();
        try {
            return Measurement.of(
                    rig.flink(),
                    events,
                    () -> results.executeInsert(sink).getJobClient().orElseThrow());
        } finally {
            FileUtils.deleteDirectoryQuietly(files.toFile());
        }
    }
}
