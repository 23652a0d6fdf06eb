package io.flinkgpu.tools.bench;

import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** The query in stock Flink SQL. */
final class StockSide implements Side {
    private static final String QUERY =
            """
            SELECT auction, window_start, window_end, COUNT(*) AS bids, SUM(price) AS total,
                   MIN(price) AS lowest, MAX(price) AS highest, AVG(price) AS average
            FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(`dateTime`), INTERVAL '10' SECOND))
            GROUP BY auction, window_start, window_end\
            """;

    @Override
    public Table results(
            StreamExecutionEnvironment env,
            StreamTableEnvironment tables,
            EventTopic topic,
            long events) {
        NexmarkTables.declare(tables, topic.optionsForFirst(events));
        return tables.sqlQuery(QUERY);
    }

    @Override
    public JobClient writeToKafka(
            StreamExecutionEnvironment env, EventTopic topic, long events, String output) {
        TableDescriptor sink =
                NexmarkTables.kafka(NexmarkTables.schema(RESULT_COLUMNS))
                        .option("topic", output)
                        .option("properties.bootstrap.servers", topic.servers())
                        .option("sink.delivery-guarantee", "exactly-once")
                        .option("sink.transactional-id-prefix", output)
                        .option("properties.transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS)
                        .build();
        return results(env, StreamTableEnvironment.create(env), topic, events)
                .executeInsert(sink)
                .getJobClient()
                .orElseThrow();
    }
}
