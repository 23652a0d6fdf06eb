package io.flinkgpu.tools.bench;

import java.util.Map;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** One way to compute the benchmark's query: the bids of each auction in windows of 10 seconds. */
interface Side {
    /** Both sides tune their consumers alike. */
    Map<String, String> CONSUMER =
            Map.of(
                    "max.partition.fetch.bytes",
                    String.valueOf(8 << 20),
                    "receive.buffer.bytes",
                    "-1",
                    "max.poll.records",
                    "10000");

    String RESULT_COLUMNS =
            "auction BIGINT, window_start TIMESTAMP(3), window_end TIMESTAMP(3), bids BIGINT, total"
                    + " BIGINT, lowest BIGINT, highest BIGINT, average BIGINT";

    /** The longest that a broker allows by default. */
    String TRANSACTION_TIMEOUT_MILLIS = "900000";

    /** The results over the topic's first so many events. */
    Table results(
            StreamExecutionEnvironment env,
            StreamTableEnvironment tables,
            EventTopic topic,
            long events);

    /** Starts a job that writes those results exactly once to another topic. */
    JobClient writeToKafka(
            StreamExecutionEnvironment env, EventTopic topic, long events, String output)
            throws Exception;
}
