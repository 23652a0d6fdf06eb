package io.flinkgpu.benchmarks.jobs;

import io.flinkgpu.benchmarks.console.Report;
import io.flinkgpu.benchmarks.results.Fairness;
import io.flinkgpu.benchmarks.results.Run;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.kafka.GpuKafkaSink;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.internal.TableImpl;
import org.apache.flink.table.types.DataType;
import org.apache.flink.util.FileUtils;

/** The jobs that run one query with one setup, which is stock Flink's or one of flink-gpu's. */
record QueryJobs(Rig rig, Query query, Run.Setup setup) {
    /** After so many events, the watermark has closed two windows of 10 s. */
    private static final long TWO_WINDOWS = 12_100_000;

    /** The longest that a broker allows by default. */
    private static final String TRANSACTION_TIMEOUT_MILLIS = "900000";

    /**
     * For both sides of a run at full speed. With Kafka's 16 KiB, either would wait for the
     * broker's answers.
     */
    private static final String PRODUCER_BATCH_BYTES = String.valueOf(512 << 10);

    /** The direct produce's default size of a socket's buffer, which stock Flink gets too. */
    private static final String SYSTEM_BUFFER = "-1";

    private static final String OUTPUT_COMPRESSION = "lz4";

    private StreamExecutionEnvironment environment() {
        return rig.environment(setup);
    }

    private StreamTableEnvironment tables(
            StreamExecutionEnvironment env, Map<String, String> source) {
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.getConfig()
                .set(GpuOptions.ENABLED, !setup.isStock())
                .set(GpuOptions.SQL_FALLBACK, GpuOptions.Fallback.FAIL);
        query.events().declare(tables, source);
        return tables;
    }

    private boolean isStream() {
        return query.equals(Queries.TUMBLE) && !setup.isStock();
    }

    private Table results(StreamExecutionEnvironment env, EventTopic topic, long events) {
        return isStream()
                ? StreamTableEnvironment.create(env)
                        .fromDataStream(TumbleStream.of(env, topic, events).toRowData())
                : tables(env, topic.optionsForFirst(events)).sqlQuery(query.sql());
    }

    /**
     * Of the results for all the topic's events: if the sink is exactly once, as it commits them.
     */
    Digest digest(EventTopic topic) throws Exception {
        if (setup.isExactlyOnce() || query.equals(NexmarkQuery.Q12)) {
            return digestFromKafka(topic);
        }
        Table results = results(environment(), topic, topic.events());
        StreamTableEnvironment tables =
                (StreamTableEnvironment) ((TableImpl) results).getTableEnvironment();
        return Digest.of(tables.toChangelogStream(results), query.determined());
    }

    private Digest digestFromKafka(EventTopic topic) throws Exception {
        CommittedOutput output =
                new CommittedOutput(
                        rig.kafka, rig.kafka.newTopic(topic.partitions()), topic.partitions());
        try {
            if (query.equals(NexmarkQuery.Q12)) {
                return totalsByBidder(topic, output);
            }
            toKafka(environment(), topic, topic.events(), output.topic())
                    .getJobExecutionResult()
                    .get();
            return output.digest(query.determined());
        } finally {
            rig.delete(output.topic());
        }
    }

    /**
     * Which window a bid falls into depends on the run, so the job goes on until all have closed.
     */
    private Digest totalsByBidder(EventTopic topic, CommittedOutput output) throws Exception {
        JobClient job = follow(topic, output.topic());
        try {
            return output.totalsByBidder(
                    NexmarkEvents.bidsAmong(topic.events()), job.getJobExecutionResult());
        } finally {
            Measurement.stop(job);
        }
    }

    /** Over the first so many events, or {@link Series#UNTIL_FAIR}. */
    Measurement time(EventTopic topic, long wanted, Progress progress, Report report)
            throws Exception {
        long events = Math.min(wanted, topic.events());
        Measurement.Watcher watcher =
                (job, time, checkpoints) -> {
                    progress.reading(job);
                    return wanted == Series.UNTIL_FAIR
                            && Fairness.isEnough(setup, time, checkpoints)
                            && (!query.hasWindows() || Measurement.eventsRead(job) >= TWO_WINDOWS);
                };
        StreamExecutionEnvironment env = environment();
        if (setup.sink().equals(Run.Setup.OWN_SINK)) {
            Path files = rig.folder.resolve("results");
            Table results = results(env, topic, events);
            try {
                return Measurement.of(
                        rig.flink, events, () -> insert(results, ownSink(results, files)), watcher);
            } finally {
                FileUtils.deleteDirectoryQuietly(files.toFile());
            }
        }
        String output = rig.kafka.newTopic(topic.partitions());
        try {
            return Measurement.of(
                    rig.flink,
                    events,
                    () -> toKafka(env, topic, events, output),
                    // Where the two differ, the doubt goes against flink-gpu.
                    setup.isStock() ? Measurement.Credit.READ : Measurement.Credit.COMMITTED,
                    (job, time, checkpoints) ->
                            watcher.isEnough(job, time, checkpoints) || isOutOfRoom(report));
        } finally {
            rig.delete(output);
        }
    }

    private boolean isOutOfRoom(Report report) {
        boolean full = rig.brokerFolder.isNearlyFull();
        if (full) {
            report.line(
                    "%s: the run is stopped early, since %s is nearly full. Lower --events, or give"
                            + " another --broker-folder.",
                    query, rig.brokerFolder.path());
        }
        return full;
    }

    /** Starts a job without an end. */
    JobClient follow(EventTopic topic, String output) {
        return toKafka(tables(environment(), topic.options()).sqlQuery(query.sql()), output);
    }

    private static JobClient insert(Table results, TableDescriptor sink) {
        return results.executeInsert(sink).getJobClient().orElseThrow();
    }

    private TableDescriptor ownSink(Table results, Path files) {
        return query.equals(NexmarkQuery.Q10)
                ? TableDescriptor.forConnector("filesystem")
                        .option("path", files.toUri().toString())
                        .format("csv")
                        .partitionedBy("day", "minute")
                        .schema(schemaOf(results, List.of()))
                        .build()
                : TableDescriptor.forConnector("blackhole").build();
    }

    private static Schema schemaOf(Table results, List<String> key) {
        Schema.Builder schema = Schema.newBuilder();
        for (DataTypes.Field field :
                DataType.getFields(results.getResolvedSchema().toSourceRowDataType())) {
            schema.column(
                    field.getName(),
                    key.contains(field.getName())
                            ? field.getDataType().notNull()
                            : field.getDataType());
        }
        return key.isEmpty() ? schema.build() : schema.primaryKey(key).build();
    }

    private JobClient toKafka(
            StreamExecutionEnvironment env, EventTopic topic, long events, String output)
            throws Exception {
        return isStream()
                ? streamToKafka(env, topic, events, output)
                : toKafka(results(env, topic, events), output);
    }

    private JobClient toKafka(Table results, String output) {
        TableDescriptor.Builder sink =
                query.key().isEmpty()
                        ? TableDescriptor.forConnector("kafka").format(EventEncoding.JSON)
                        : TableDescriptor.forConnector("upsert-kafka")
                                .option("key.format", EventEncoding.JSON)
                                .option("value.format", EventEncoding.JSON);
        if (setup.isExactlyOnce()) {
            sink.option("properties.batch.size", PRODUCER_BATCH_BYTES)
                    .option("properties.send.buffer.bytes", SYSTEM_BUFFER)
                    .option("properties.compression.type", OUTPUT_COMPRESSION);
        }
        return insert(
                results,
                sink.schema(schemaOf(results, query.key()))
                        .option("topic", output)
                        .option("properties.bootstrap.servers", rig.kafka.bootstrapServers())
                        .option(
                                "sink.delivery-guarantee",
                                setup.isExactlyOnce()
                                        ? Run.Setup.EXACTLY_ONCE
                                        : Run.Setup.AT_LEAST_ONCE)
                        .option("sink.transactional-id-prefix", output)
                        .option("properties.transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS)
                        .build());
    }

    private static JobClient streamToKafka(
            StreamExecutionEnvironment env, EventTopic topic, long events, String output)
            throws Exception {
        TumbleStream.of(env, topic, events)
                .sinkTo(
                        GpuKafkaSink.builder()
                                .setBootstrapServers(topic.servers())
                                .setTopic(output)
                                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                                .setTransactionalIdPrefix(output)
                                .setProperty("transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS)
                                .setProperty("batch.size", PRODUCER_BATCH_BYTES)
                                .setProperty("send.buffer.bytes", SYSTEM_BUFFER)
                                .setProperty("compression.type", OUTPUT_COMPRESSION)
                                .build());
        return env.executeAsync();
    }
}
