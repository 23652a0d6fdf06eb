package io.flinkgpu.tools.bench;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.LongFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.FileUtils;
import picocli.CommandLine;

/** Nexmark's queries. */
@CommandLine.Command(
        name = "nexmark",
        description = "Times Nexmark's SQL queries on the GPU against stock Flink.")
final class NexmarkBench extends SqlBench {
    private static final Duration WINDOWS_TIMEOUT = Duration.ofMinutes(2);

    @CommandLine.Option(
            names = "--queries",
            paramLabel = "QUERY",
            split = ",",
            description =
                    "Some of ${COMPLETION-CANDIDATES}. By default all. Of them, growth takes q17,"
                            + " q18 and q20, and disk takes q20.")
    List<NexmarkQuery> queries = new ArrayList<>();

    @Override
    String columns() {
        return NexmarkEvents.COLUMNS;
    }

    @Override
    LongFunction<String> generator() {
        return NexmarkEvents.generator();
    }

    @Override
    void declare(TableEnvironment tables, Map<String, String> source) {
        NexmarkTables.declare(tables, source);
    }

    @Override
    List<NexmarkQuery> queries(Part part) {
        List<NexmarkQuery> suited =
                switch (part) {
                    case SPEED -> List.of(NexmarkQuery.values());
                    case GROWTH -> List.of(NexmarkQuery.Q17, NexmarkQuery.Q18, NexmarkQuery.Q20);
                    case DISK -> List.of(NexmarkQuery.Q20);
                };
        return queries.isEmpty() ? suited : queries.stream().filter(suited::contains).toList();
    }

    @Override
    Digest digest(Workload.Rig rig, EventTopic topic, Query query, boolean gpu) throws Exception {
        return query == NexmarkQuery.Q12
                ? totalsByBidder(rig, topic, gpu)
                : super.digest(rig, topic, query, gpu);
    }

    /** Which window a bid falls into depends on the run, so this reads on until all have closed. */
    private Digest totalsByBidder(Workload.Rig rig, EventTopic topic, boolean gpu)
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

    @Override
    Measurement time(Workload.Rig rig, Query query, boolean gpu, long events) throws Exception {
        if (query != NexmarkQuery.Q10) {
            return super.time(rig, query, gpu, events);
        }
        Path files = rig.folder().resolve("results");
        try {
            // The disk would not hold the files of the whole topic.
            return time(
                    rig,
                    query,
                    gpu,
                    Math.min(events, rig.prefix()),
                    results ->
                            TableDescriptor.forConnector("filesystem")
                                    .option("path", files.toUri().toString())
                                    .format("csv")
                                    .partitionedBy("day", "minute")
                                    .schema(
                                            Schema.newBuilder()
                                                    .fromRowDataType(
                                                            results.getResolvedSchema()
                                                                    .toSinkRowDataType())
                                                    .build())
                                    .build());
        } finally {
            FileUtils.deleteDirectoryQuietly(files.toFile());
        }
    }
}
