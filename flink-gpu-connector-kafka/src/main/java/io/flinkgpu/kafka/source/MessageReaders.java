package io.flinkgpu.kafka.source;

import io.flinkgpu.kafka.avro.AvroReader;
import io.flinkgpu.kafka.csv.CsvReader;
import io.flinkgpu.kafka.format.MessageReader;
import io.flinkgpu.kafka.format.RawReader;
import io.flinkgpu.kafka.format.StockReader;
import io.flinkgpu.kafka.json.JsonReader;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Finds the reader that follows one of Flink's deserializers. */
@Internal
public final class MessageReaders {
    private static final String FORMATS = "org.apache.flink.formats.";

    private MessageReaders() {}

    /** The deserializer must be open by the time of the first message. */
    public static MessageReader of(DeserializationSchema<RowData> stock, RowType schema) {
        // By name, since only the json format is sure to be there.
        return switch (stock.getClass().getName()) {
            case FORMATS + "json.JsonParserRowDataDeserializationSchema",
                    FORMATS + "json.JsonRowDataDeserializationSchema" ->
                    JsonReader.like(stock, schema);
            case FORMATS + "csv.CsvRowDataDeserializationSchema" -> new CsvReader(stock, schema);
            case FORMATS + "avro.AvroRowDataDeserializationSchema" -> AvroReader.of(stock, schema);
            case FORMATS + "raw.RawFormatDeserializationSchema" -> new RawReader(stock, schema);
            default -> new StockReader(stock, schema);
        };
    }

    /** Why a reader has no kernel. */
    static String obstacleOf(MessageReader reader) {
        if (reader instanceof JsonReader) {
            return "json.decode.json-parser.enabled is false, and the GPU decodes as that parser"
                    + " does";
        } else if (reader instanceof CsvReader) {
            return "the delimiter, quote and escape of its CSV are not different ASCII characters";
        } else if (reader instanceof RawReader) {
            return "its raw.charset is not UTF-8";
        }
        return "its format is none that the GPU decodes: json, csv, raw, or binary avro or"
                + " avro-confluent";
    }
}
