package io.flinkgpu.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.kafka.GpuKafkaSource;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.RunningJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * The {@link Savepoints} of jobs from Kafka to Kafka, exactly once. They hold the source's offsets
 * and the sink's transactional id prefix, but no transaction that waits for its commit, since only
 * the broker that began one knows it.
 */
public class KafkaSavepointTest {
    private static final int BEFORE = 10;
    private static final int ALL = 20;

    /** A job that copies the topic {@code NAME-in} to {@code NAME-out}. */
    public enum Copy {
        STREAM("kafka-stream-"),
        SQL("kafka-sql-");

        public final String prefix;

        Copy(String prefix) {
            this.prefix = prefix;
        }

        public void addTo(StreamExecutionEnvironment env, String name, String transactions) {
            String servers = EmbeddedKafka.shared().bootstrapServers();
            if (this == STREAM) {
                GpuKafkaSource source =
                        GpuKafkaSource.builder()
                                .setBootstrapServers(servers)
                                .setTopics(name + "-in")
                                .setProperty("fetch.max.wait.ms", "20")
                                .setSchema("n INT")
                                .build();
                GpuStream.fromSource(env, source, GpuWatermarkStrategy.noWatermarks(), "numbers")
                        .sinkTo(
                                Flights.exactlyOnce(name + "-out")
                                        .setTransactionalIdPrefix(transactions)
                                        .build());
                return;
            }
            StreamTableEnvironment tables = StreamTableEnvironment.create(env);
            tables.getConfig()
                    .set(GpuOptions.ENABLED, true)
                    .set(GpuOptions.SQL_PLAN_VERSION, 3)
                    .set("gpu.sql.fallback", "fail");
            String table =
                    "CREATE TABLE %s (n INT) WITH ('connector' = 'kafka', 'format' = 'json',"
                            + " 'topic' = '%s', 'properties.bootstrap.servers' = '%s', %s)";
            tables.executeSql(
                    table.formatted(
                            "numbers",
                            name + "-in",
                            servers,
                            "'scan.startup.mode' = 'earliest-offset',"
                                    + " 'properties.fetch.max.wait.ms' = '20'"));
            tables.executeSql(
                    table.formatted(
                            "copies",
                            name + "-out",
                            servers,
                            "'sink.delivery-guarantee' = 'exactly-once',"
                                    + " 'properties.transaction.timeout.ms' = '900000',"
                                    + " 'sink.transactional-id-prefix' = '"
                                    + transactions
                                    + "'"));
            tables.createStatementSet()
                    .addInsertSql("INSERT INTO copies SELECT * FROM numbers")
                    .attachAsDataStream();
        }
    }

    private final EmbeddedKafka kafka = EmbeddedKafka.shared();

    static List<Arguments> savepoints() throws IOException {
        List<Arguments> all = new ArrayList<>();
        for (Copy copy : Copy.values()) {
            Savepoints.names(copy.prefix).forEach(name -> all.add(Arguments.of(copy, name)));
        }
        return all;
    }

    private static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(n -> "{\"n\":" + n + "}").toList();
    }

    /** Exactly once needs checkpoints to be on. They come only when the test asks for one. */
    private static RunningJob start(
            Copy copy, StreamExecutionEnvironment env, String name, String transactions)
            throws Exception {
        copy.addTo(env.enableCheckpointing(Long.MAX_VALUE / 4), name, transactions);
        return new RunningJob(env);
    }

    @ParameterizedTest
    @MethodSource("savepoints")
    void theSourceGoesOnAndTheSinkAbortsWhatWasLeftOpen(
            Copy copy, String name, @TempDir Path scratch) throws Exception {
        Path savepoint = Savepoints.path(name);
        String output = name + "-out";
        kafka.createTopic(name + "-in", 2);
        kafka.createTopic(output, 1);
        kafka.send(name + "-in", numbers(0, BEFORE));
        if (Files.exists(savepoint)) {
            kafka.send(output, numbers(0, BEFORE));
        } else {
            try (RunningJob job = start(copy, LocalFlink.shared().environment(2), name, name)) {
                job.await("all is read", () -> job.decoded() == BEFORE);
                job.checkpoint();
                job.await("all is committed", () -> kafka.read(output).size() == BEFORE);
                Savepoints.save(job, scratch, savepoint);
            }
        }
        kafka.send(name + "-in", numbers(BEFORE, ALL));

        // As if the job had gone on and failed. This holds up readers until it is aborted, and the
        // restored job, which has another prefix, knows of it only by its state.
        String next = name + "-0-" + (Savepoints.read(savepoint).getCheckpointId() + 1);
        try (KafkaProducer<byte[], byte[]> failed =
                kafka.producer(
                        Map.of("transactional.id", next, "transaction.timeout.ms", "900000"))) {
            failed.initTransactions();
            failed.beginTransaction();
            failed.send(new ProducerRecord<>(output, new byte[1])).get();

            try (RunningJob job =
                    start(
                            copy,
                            LocalFlink.shared().environment(1, Savepoints.restoring(savepoint)),
                            name,
                            "restored-" + name)) {
                job.await("the rest is read", () -> job.decoded() >= ALL - BEFORE);
                job.checkpoint();
                job.await("the rest is committed", () -> kafka.read(output).size() >= ALL);
            }
        }

        assertThat(kafka.read(output)).containsExactlyInAnyOrderElementsOf(numbers(0, ALL));
    }
}
