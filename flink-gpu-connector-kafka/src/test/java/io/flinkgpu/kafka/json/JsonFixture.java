package io.flinkgpu.kafka.json;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Engines;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.format.BadMessageException;
import io.flinkgpu.kafka.format.Decoded;
import io.flinkgpu.kafka.format.Messages;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RowText;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** One schema and its options, for the kernel and for Flink's own deserializer. */
record JsonFixture(RowType schema, List<List<Integer>> paths, Configuration options) {
    /** Each row's text has its message's index in front. */
    record Result(List<String> rows, int onCpu, int skipped) {}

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

    Decoded decode(Optional<KernelDevice> device, List<byte[]> messages)
            throws BadMessageException {
        // As in a source, the engine is the guarded one, which a device's own is not.
        Engine engine = device.isPresent() ? TestEngine.get() : Engines.cpu();
        try (Messages batch = new Messages(engine, 16, 1 << 20)) {
            messages.forEach(
                    message -> batch.add(message == null ? null : ByteBuffer.wrap(message)));
            return new JsonDecoder(engine, device, schema, paths, options).decode(batch);
        }
    }

    Result byKernel(List<byte[]> messages) throws BadMessageException {
        try (Decoded decoded = decode(Optional.of(HostKernels.underTest()), messages)) {
            List<String> rows = RowText.of(decoded.table());
            return new Result(
                    IntStream.range(0, rows.size())
                            .mapToObj(row -> decoded.messageOfRow().applyAsInt(row) + rows.get(row))
                            .toList(),
                    decoded.onCpu(),
                    decoded.skipped());
        }
    }

    /** Flink's rows of one message, or empty if it refuses the message. */
    Function<byte[], Optional<List<String>>> flink() {
        DeserializationSchema<RowData> deserializer =
                FlinkJson.deserializer(
                        schema,
                        options,
                        options.get(JsonFormatOptions.DECODE_JSON_PARSER_ENABLED),
                        options.get(JsonFormatOptions.IGNORE_PARSE_ERRORS));
        return message -> {
            List<RowData> rows = new ArrayList<>();
            try {
                deserializer.deserialize(message, new ListCollector<>(rows));
            } catch (IOException refused) {
                return Optional.empty();
            }
            return Optional.of(rows.stream().filter(Objects::nonNull).map(this::project).toList());
        };
    }

    private String project(RowData row) {
        GenericRowData projected = new GenericRowData(paths.size());
        for (int column = 0; column < paths.size(); column++) {
            Object value = row;
            for (int field : paths.get(column)) {
                value = value == null ? null : ((GenericRowData) value).getField(field);
            }
            projected.setField(column, value);
        }
        return RowText.of(projected, Schemas.select(schema, paths));
    }

    /**
     * Asserts that the batch of all that Flink accepts gives Flink's rows, and that each other
     * message is refused. Returns how many of the accepted the kernel left to the CPU.
     */
    int assertAgreesWithFlink(List<byte[]> messages) throws BadMessageException {
        Function<byte[], Optional<List<String>>> flink = flink();
        List<byte[]> accepted = new ArrayList<>();
        List<String> expected = new ArrayList<>();
        List<byte[]> refused = new ArrayList<>();
        for (byte[] message : messages) {
            Optional<List<String>> rows = flink.apply(message);
            rows.ifPresent(found -> found.forEach(row -> expected.add(accepted.size() + row)));
            (rows.isPresent() ? accepted : refused).add(message);
        }
        assertAllFlagged(refused);
        if (accepted.isEmpty()) {
            return 0;
        }
        Result actual = byKernel(accepted);
        for (int row = 0; row < Math.min(expected.size(), actual.rows().size()); row++) {
            String text = expected.get(row);
            assertThat(actual.rows().get(row))
                    .as(
                            () ->
                                    this
                                            + " reading "
                                            + new String(
                                                    accepted.get(
                                                            Integer.parseInt(
                                                                    text.substring(
                                                                            0, text.indexOf('(')))),
                                                    UTF_8))
                    .isEqualTo(text);
        }
        assertThat(actual.rows()).hasSameSizeAs(expected);
        return actual.onCpu();
    }

    private void assertAllFlagged(List<byte[]> refused) {
        if (refused.isEmpty()) {
            return;
        }
        KernelDevice device = HostKernels.underTest();
        try (Messages batch = new Messages(device.engine(), 16, 1 << 20)) {
            refused.forEach(message -> batch.add(ByteBuffer.wrap(message)));
            try (JsonKernel.Result result =
                    new JsonKernel(device, schema, paths, options).decode(batch)) {
                for (int index = 0; index < refused.size(); index++) {
                    assertThat(
                                    !result.isComplete()
                                            && result.status(index) == JsonKernel.Status.FLAGGED)
                            .as("%s flags %s", this, new String(refused.get(index), UTF_8))
                            .isTrue();
                }
            }
        }
    }
}
