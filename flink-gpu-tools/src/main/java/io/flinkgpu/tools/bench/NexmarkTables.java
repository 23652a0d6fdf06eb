package io.flinkgpu.tools.bench;

import io.flinkgpu.core.table.Schemas;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.functions.ScalarFunction;
import org.jspecify.annotations.Nullable;

/** Nexmark's table, view and function, which are the same for stock Flink and for the GPU. */
@Internal
public final class NexmarkTables {
    private NexmarkTables() {}

    /** The ordinary Java function of q14. */
    public static final class CountChar extends ScalarFunction {
        private static final long serialVersionUID = 1L;

        public long eval(@Nullable String text, String letter) {
            long count = 0;
            for (int at = text == null ? -1 : text.indexOf(letter);
                    text != null && at >= 0;
                    at = text.indexOf(letter, at + 1)) {
                count++;
            }
            return count;
        }
    }

    /** Declares the table {@code events}, with these options, and the view {@code bid}. */
    public static void declare(TableEnvironment tables, Map<String, String> options) {
        tables.getConfig()
                .set(ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_ENABLED, true)
                .set(
                        ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_ALLOW_LATENCY,
                        Duration.ofSeconds(2))
                .set(ExecutionConfigOptions.TABLE_EXEC_MINIBATCH_SIZE, 50_000L);
        TableDescriptor.Builder events =
                kafka(
                                schema(NexmarkEvents.COLUMNS)
                                        .columnByExpression(
                                                "dateTime",
                                                "CASE WHEN event_type = 0 THEN person.`dateTime`"
                                                    + " WHEN event_type = 1 THEN auction.`dateTime`"
                                                    + " ELSE bid.`dateTime` END")
                                        .watermark("dateTime", "`dateTime` - INTERVAL '4' SECOND"))
                        .option("scan.startup.mode", "earliest-offset");
        Side.CONSUMER.forEach((key, value) -> events.option("properties." + key, value));
        options.forEach(events::option);
        tables.createTemporaryTable("events", events.build());
        tables.executeSql(
                "CREATE TEMPORARY VIEW bid AS SELECT bid.auction, bid.bidder, bid.price,"
                    + " bid.channel, bid.url, `dateTime`, bid.extra FROM events WHERE event_type ="
                    + " 2");
        tables.createTemporarySystemFunction("count_char", CountChar.class);
    }

    static Schema.Builder schema(String columns) {
        return Schema.newBuilder().fromRowDataType(DataTypes.of(Schemas.parse(columns)));
    }

    static TableDescriptor.Builder kafka(Schema.Builder schema) {
        return TableDescriptor.forConnector("kafka").schema(schema.build()).format("json");
    }
}
