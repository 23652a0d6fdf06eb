package io.flinkgpu.tools.bench;

import io.flinkgpu.core.table.Schemas;
import java.time.Duration;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.config.ExecutionConfigOptions;

/** The query in stock Flink SQL, with Nexmark's table and view. */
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
        tables.getConfig()
                .set(ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_ENABLED, true)
                .set(
                        ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_ALLOW_LATENCY,
                        Duration.ofSeconds(2))
                .set(ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_SIZE, 50_000L);
        TableDescriptor.Builder source =
                kafka(
                                topic.servers(),
                                topic.name(),
                                NexmarkEvents.COLUMNS,
                                schema ->
                                        schema.columnByExpression(
                                                        "dateTime",
                                                        "CASE WHEN event_type = 0 THEN"
                                                            + " person.`dateTime` WHEN event_type ="
                                                            + " 1 THEN auction.`dateTime` ELSE"
                                                            + " bid.`dateTime` END")
                                                .watermark(
                                                        "dateTime",
                                                        "`dateTime` - INTERVAL '4' SECOND"))
                        .option("scan.startup.mode", "earliest-offset")
                        .option("scan.bounded.mode", "specific-offsets")
                        .option(
                                "scan.bounded.specific-offsets",
                                topic.endOfFirst(events).entrySet().stream()
                                        .map(
                                                end ->
                                                        "partition:"
                                                                + end.getKey().partition()
                                                                + ",offset:"
                                                                + end.getValue())
                                        .collect(Collectors.joining(";")));
        CONSUMER.forEach((key, value) -> source.option("properties." + key, value));
        tables.createTemporaryTable("events", source.build());
        tables.executeSql(
                "CREATE TEMPORARY VIEW bid AS SELECT bid.auction, bid.bidder, bid.price,"
                    + " bid.channel, bid.url, `dateTime`, bid.extra FROM events WHERE event_type ="
                    + " 2");
        return tables.sqlQuery(QUERY);
    }

    @Override
    public JobClient writeToKafka(
            StreamExecutionEnvironment env, EventTopic topic, long events, String output) {
        TableDescriptor sink =
                kafka(topic.servers(), output, RESULT_COLUMNS, UnaryOperator.identity())
                        .option("sink.delivery-guarantee", "exactly-once")
                        .option("sink.transactional-id-prefix", output)
                        .option("properties.transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS)
                        .build();
        return results(env, StreamTableEnvironment.create(env), topic, events)
                .executeInsert(sink)
                .getJobClient()
                .orElseThrow();
    }

    private static TableDescriptor.Builder kafka(
            String servers, String topic, String columns, UnaryOperator<Schema.Builder> additions) {
        return TableDescriptor.forConnector("kafka")
                .schema(
                        additions
                                .apply(
                                        Schema.newBuilder()
                                                .fromRowDataType(
                                                        DataTypes.of(Schemas.parse(columns))))
                                .build())
                .format("json")
                .option("topic", topic)
                .option("properties.bootstrap.servers", servers);
    }
}
