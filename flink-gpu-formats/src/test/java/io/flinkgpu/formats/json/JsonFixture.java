package io.flinkgpu.formats.json;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.formats.decode.BadMessageException;
import io.flinkgpu.formats.decode.DecodeCheck;
import io.flinkgpu.formats.spi.MessageReader;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** A schema and JSON options, with which to compare the kernel with Flink's own deserializer. */
record JsonFixture(RowType schema, List<List<Integer>> paths, Configuration options) {
    static JsonFixture of(RowType schema, boolean lenient) {
        return new JsonFixture(
                schema,
                IntStream.range(0, schema.getFieldCount()).mapToObj(List::of).toList(),
                new Configuration().set(JsonFormatOptions.IGNORE_PARSE_ERRORS, lenient));
    }

    static List<byte[]> bytes(String... messages) {
        return Arrays.stream(messages)
                .map(message -> message == null ? null : message.getBytes(UTF_8))
                .toList();
    }

    private DecodeCheck check() {
        DeserializationSchema<RowData> stock =
                FlinkJson.deserializer(
                        schema,
                        options,
                        options.get(JsonFormatOptions.DECODE_JSON_PARSER_ENABLED),
                        options.get(JsonFormatOptions.IGNORE_PARSE_ERRORS));
        return new DecodeCheck(
                new JsonReader(schema, options),
                paths,
                message -> MessageReader.deserialize(stock, message));
    }

    DecodeCheck.Result byKernel(List<byte[]> messages) throws BadMessageException {
        return check().byKernel(messages);
    }

    int assertAgreesWithFlink(List<byte[]> messages) throws BadMessageException {
        return check().assertAgreesWithFlink(messages);
    }
}
