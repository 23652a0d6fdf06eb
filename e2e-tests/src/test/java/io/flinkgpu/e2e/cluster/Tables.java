package io.flinkgpu.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import java.util.List;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The DDL of Kafka tables, and stock Flink's run over them. */
final class Tables {
    private Tables() {}

    static String source(
            String name, String columns, EmbeddedKafka kafka, String topic, boolean bounded) {
        return table(
                name,
                columns,
                kafka,
                topic,
                "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = '"
                        + (bounded ? "latest-offset'" : "unbounded'"));
    }

    static String sink(
            String name, String columns, EmbeddedKafka kafka, String topic, boolean exactlyOnce) {
        return table(
                name,
                columns,
                kafka,
                topic,
                exactlyOnce
                        ? "'sink.delivery-guarantee' = 'exactly-once',"
                                + " 'sink.transactional-id-prefix' = '"
                                + topic
                                + "', 'properties.transaction.timeout.ms' = '900000'"
                        : "'sink.delivery-guarantee' = 'at-least-once'");
    }

    private static String table(
            String name, String columns, EmbeddedKafka kafka, String topic, String options) {
        return String.format(
                "CREATE TABLE %s (%s) WITH ('connector' = 'kafka', 'format' = 'json', 'topic' ="
                        + " '%s', 'properties.bootstrap.servers' = '%s', %s)",
                name, columns, topic, kafka.bootstrapServers(), options);
    }

    /** The last statement is the job, which must be bounded. */
    static void runOnStockFlink(List<String> statements) throws Exception {
        TableEnvironment tables = StreamTableEnvironment.create(LocalFlink.shared().environment(1));
        tables.getConfig().set("table.local-time-zone", "UTC");
        TableResult job =
                statements.stream().map(tables::executeSql).toList().get(statements.size() - 1);
        job.await();
        assertThat(LocalFlink.shared().engines(job.getJobClient().orElseThrow().getJobID()))
                .isEmpty();
    }
}
