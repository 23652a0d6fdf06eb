package io.flinkgpu.e2e.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.sql.parity.KafkaDdl;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import java.util.List;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Writes the DDL of Kafka tables for the cluster tests, and runs their reference jobs on stock
 * Flink.
 */
final class ClusterKafkaTables {
    private ClusterKafkaTables() {}

    static String source(
            String name, String columns, EmbeddedKafka kafka, String topic, boolean bounded) {
        return new KafkaDdl(name, columns, kafka)
                .with("topic", topic)
                .fromEarliest(bounded)
                .statement();
    }

    /** Returns the DDL of a sink. Further options alternate between keys and values. */
    static String sink(
            String name,
            String columns,
            EmbeddedKafka kafka,
            String topic,
            boolean exactlyOnce,
            String... options) {
        KafkaDdl table = new KafkaDdl(name, columns, kafka).with("topic", topic);
        if (exactlyOnce) {
            table.with("sink.delivery-guarantee", "exactly-once")
                    .with("sink.transactional-id-prefix", topic)
                    .with("properties.transaction.timeout.ms", "900000")
                    // A new transactional producer backs off several times while it starts.
                    .with("properties.retry.backoff.ms", "10");
        } else {
            table.with("sink.delivery-guarantee", "at-least-once");
        }
        return table.with(options).statement();
    }

    /**
     * Executes the statements on stock Flink, and waits for the last, which must be a bounded job.
     */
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
