package io.flinkgpu.benchmarks.jobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.StockFormat;
import java.io.IOException;
import java.util.Map;
import java.util.function.LongFunction;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionWithException;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.SimpleRecord;

/**
 * How the events lie in a topic.
 *
 * @param format as a table names it
 * @param compression as a producer names it
 * @param batchBytes the producers' {@code batch.size}, which limits a record batch after
 *     compression
 * @param columns those of an event, which only a format other than JSON needs
 */
record EventEncoding(String format, String compression, int batchBytes, String columns) {
    static final String JSON = "json";
    static final int DEFAULT_BATCH_BYTES = 512 << 10;

    /** How many events tell the size of all. */
    private static final int SAMPLE = 1000;

    static EventEncoding json(String compression) {
        return new EventEncoding(JSON, compression, DEFAULT_BATCH_BYTES, "");
    }

    /** About how many bytes of the broker's log one of these events takes. */
    double storedBytes(Events events) throws Exception {
        LongFunction<String> generator = events.generator();
        FunctionWithException<String, byte[], IOException> encoder = newEncoder();
        SimpleRecord[] records = new SimpleRecord[SAMPLE];
        for (int number = 0; number < SAMPLE; number++) {
            records[number] = new SimpleRecord(encoder.apply(generator.apply(number)));
        }
        return MemoryRecords.withRecords(Compression.of(compression).build(), records).sizeInBytes()
                / (double) SAMPLE;
    }

    /** Turns an event's JSON into its message, as Flink's sink would. One thread uses it. */
    @SuppressWarnings("NullAway") // These formats do not use their context.
    FunctionWithException<String, byte[], IOException> newEncoder() throws Exception {
        if (format.equals(JSON)) {
            return json -> json.getBytes(UTF_8);
        }
        RowType schema = Schemas.parse(columns);
        DeserializationSchema<RowData> reader =
                new StockFormat("json", Map.of()).deserializer(schema);
        SerializationSchema<RowData> writer =
                new StockFormat(format, Map.of()).serializer(schema, "");
        reader.open(null);
        writer.open(null);
        return json -> writer.serialize(reader.deserialize(json.getBytes(UTF_8)));
    }
}
