package io.flinkgpu.e2e;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.when;
import static io.flinkgpu.operators.api.Aggregates.avg;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.max;
import static io.flinkgpu.operators.api.Aggregates.min;
import static io.flinkgpu.operators.api.Aggregates.sum;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.kafka.GpuKafkaSink;
import io.flinkgpu.kafka.GpuKafkaSinkBuilder;
import io.flinkgpu.kafka.GpuKafkaSource;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.sql.parity.KafkaDdl;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * The demo's sample of flights, and its query both in stock Flink SQL and as a {@link GpuStream}.
 */
final class Flights {
    static final String COLUMNS =
            "`date` TIMESTAMP(3), delay INT, distance INT, origin STRING, destination STRING";

    private Flights() {}

    static List<String> all() throws IOException {
        return Files.readAllLines(Path.of("examples/flights.jsonl"));
    }

    /** Runs the demo's query over a topic on stock Flink, and returns its messages, sorted. */
    static List<String> delaysByStockFlink(String topic) throws Exception {
        EmbeddedKafka kafka = EmbeddedKafka.shared();
        String output = kafka.newTopic(1);
        StreamTableEnvironment tables =
                StreamTableEnvironment.create(LocalFlink.shared().environment(2));
        tables.executeSql(
                new KafkaDdl(
                                "flights",
                                COLUMNS + ", WATERMARK FOR `date` AS `date` - INTERVAL '1' HOUR",
                                kafka)
                        .with("topic", topic)
                        .fromEarliest(true)
                        .statement());
        tables.sqlQuery(
                        """
                        SELECT origin AS airport, window_start, window_end, COUNT(*) AS flights,
                            SUM(CASE WHEN delay > 15 THEN 1 ELSE 0 END) AS late, SUM(delay) AS total_delay,
                            MIN(delay) AS min_delay, MAX(delay) AS max_delay, AVG(delay) AS avg_delay
                        FROM TABLE(TUMBLE(TABLE flights, DESCRIPTOR(`date`), INTERVAL '1' DAY))
                        WHERE delay IS NOT NULL
                        GROUP BY origin, window_start, window_end\
                        """)
                .executeInsert(
                        TableDescriptor.forConnector("kafka")
                                .format("json")
                                .option("topic", output)
                                .option("properties.bootstrap.servers", kafka.bootstrapServers())
                                .build())
                .await();
        return sorted(output);
    }

    static List<String> sorted(String topic) {
        return EmbeddedKafka.shared().read(topic).stream().sorted().toList();
    }

    /** Reads a topic as an unbounded stream, for tests that stop a job and start it again. */
    static GpuStream read(StreamExecutionEnvironment env, String topic, Duration outOfOrderness) {
        GpuKafkaSource source =
                GpuKafkaSource.builder()
                        .setBootstrapServers(EmbeddedKafka.shared().bootstrapServers())
                        .setTopics(topic)
                        .setProperty("fetch.max.wait.ms", "20")
                        .setSchema(COLUMNS)
                        .build();
        return GpuStream.fromSource(
                env,
                source,
                GpuWatermarkStrategy.forBoundedOutOfOrderness(outOfOrderness)
                        .withTimestamps(col("date")),
                "flights");
    }

    /** Returns the demo's query over a topic that is read as an unbounded stream. */
    static GpuStream delays(StreamExecutionEnvironment env, String topic) {
        Expression delay = col("delay");
        return read(env, topic, Duration.ofHours(1))
                .filter(delay.isNotNull())
                .keyBy(col("origin").as("airport"))
                .tumble(Duration.ofDays(1))
                .aggregate(
                        count().as("flights"),
                        sum(when(delay.isGreater(15), 1).otherwise(0)).as("late"),
                        sum(delay).as("total_delay"),
                        min(delay),
                        max(delay),
                        avg(delay));
    }

    /**
     * Sends each partition a message that closes every window, and that the query's filter drops.
     */
    static void closeAllWindows(String topic, int partitions) {
        EmbeddedKafka.shared()
                .send(topic, Collections.nCopies(partitions, "{\"date\":\"2030-01-01 00:00:00\"}"));
    }

    static GpuKafkaSinkBuilder exactlyOnce(String topic) {
        return GpuKafkaSink.builder()
                .setBootstrapServers(EmbeddedKafka.shared().bootstrapServers())
                .setTopic(topic)
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(topic)
                .setProperty("transaction.timeout.ms", "900000");
    }
}
