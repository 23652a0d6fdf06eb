package io.flinkgpu.kafka.json;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.kafka.format.BadMessageException;
import io.flinkgpu.kafka.format.Messages;
import java.io.IOException;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JacksonException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** Reads single messages with Flink's deserializer, and tells how each went. */
final class CpuJsonReader {
    private static final int MAX_QUOTED_CHARS = 300;

    private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");
    private static final String TIME_HINT =
            " (A T after the date needs the ISO-8601 timestamp format, a final Z needs"
                    + " TIMESTAMP_LTZ, and a count of milliseconds needs BIGINT.)";

    private final RowType schema;
    private final ReadableConfig options;
    private final DeserializationSchema<RowData> strict;
    private final @Nullable DeserializationSchema<RowData> lenient;

    /** The rows of a message, and whether an error in it was ignored. */
    record Outcome(List<RowData> rows, boolean malformed) {}

    CpuJsonReader(RowType schema, ReadableConfig options) {
        this.schema = schema;
        this.options = options;
        boolean tokens = options.get(JsonFormatOptions.DECODE_JSON_PARSER_ENABLED);
        strict = FlinkJson.deserializer(schema, options, tokens, false);
        lenient =
                options.get(JsonFormatOptions.IGNORE_PARSE_ERRORS)
                        ? FlinkJson.deserializer(schema, options, tokens, true)
                        : null;
    }

    /** Tries the strict deserializer first, since the lenient one does not say what it ignored. */
    Outcome read(Messages messages, int index) throws BadMessageException {
        byte[] message = messages.get(index);
        if (message == null) {
            return new Outcome(List.of(), false);
        }
        try {
            return new Outcome(rows(strict, message), false);
        } catch (IOException refusal) {
            if (lenient == null) {
                throw explain(index, message, refusal);
            }
            try {
                return new Outcome(rows(lenient, message), true);
            } catch (IOException e) {
                throw explain(index, message, e);
            }
        }
    }

    private static List<RowData> rows(DeserializationSchema<RowData> deserializer, byte[] message)
            throws IOException {
        List<RowData> rows = new ArrayList<>(1);
        deserializer.deserialize(message, new ListCollector<>(rows));
        // Flink hands over null for an object that it gave up on.
        rows.removeIf(Objects::isNull);
        return rows;
    }

    private BadMessageException explain(int index, byte[] message, IOException refusal) {
        IOException best = refusal;
        try {
            rows(FlinkJson.deserializer(schema, options, false, false), message);
        } catch (IOException e) {
            // The tree deserializer keeps the cause of a field's failure, which the other drops.
            best = refusal.getCause() instanceof JacksonException ? refusal : e;
        }
        boolean time = ExceptionUtils.findThrowable(best, DateTimeParseException.class).isPresent();
        String reason =
                String.format(
                        "%s%s The message is: %s",
                        String.join(" ", causes(best)),
                        time ? TIME_HINT : "",
                        shorten(new String(message, UTF_8)));
        return new BadMessageException(index, reason, requireNonNullElse(best.getCause(), best));
    }

    /** Leaves out the outermost, which only quotes the whole message. */
    private static List<String> causes(IOException failure) {
        List<String> causes = new ArrayList<>();
        for (Throwable cause = requireNonNullElse(failure.getCause(), failure);
                cause != null;
                cause = cause.getCause()) {
            String text =
                    cause instanceof JacksonException syntax
                            ? syntax.getOriginalMessage()
                            : cause.getMessage();
            String sentence = shorten(requireNonNullElse(text, cause.toString()));
            causes.add(sentence.endsWith(".") ? sentence : sentence + ".");
        }
        return causes;
    }

    /** The start of a text, on one line and safe for a terminal. */
    private static String shorten(String text) {
        String start =
                text.length() <= MAX_QUOTED_CHARS
                        ? text
                        : text.substring(0, MAX_QUOTED_CHARS) + "...";
        return CONTROL.matcher(start)
                .replaceAll(
                        control ->
                                Matcher.quoteReplacement(
                                        String.format("\\x%02x", (int) control.group().charAt(0))));
    }
}
