package io.flinkgpu.kafka;

import java.util.Map;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;

/** Flink's {@code json} format, with its options and its results. Immutable. */
@PublicEvolving
public final class JsonFormat extends KafkaFormat {
    private static final long serialVersionUID = 2L;

    private JsonFormat(Map<String, String> options) {
        super(JsonFormatFactory.IDENTIFIER, options);
        JsonFormatOptionsUtil.validateDecodingFormatOptions(stock().options());
        JsonFormatOptionsUtil.validateEncodingFormatOptions(stock().options());
    }

    public static JsonFormat defaults() {
        return of(Map.of());
    }

    /**
     * The format with options as a table's DDL gives them, such as {@code
     * json.timestamp-format.standard}. The prefix {@code json.} may be left out.
     *
     * @throws org.apache.flink.table.api.ValidationException for an unknown option or a bad value
     */
    public static JsonFormat of(Map<String, String> options) {
        return new JsonFormat(options);
    }

    /** Reads a field that does not parse as NULL, and skips a message that does not. */
    public JsonFormat ignoreParseErrors() {
        return with(JsonFormatOptions.IGNORE_PARSE_ERRORS.key(), "true");
    }

    /** Refuses a message that lacks a declared field, which otherwise reads as NULL. */
    public JsonFormat failOnMissingField() {
        return with(JsonFormatOptions.FAIL_ON_MISSING_FIELD.key(), "true");
    }

    /** Spells timestamps as {@code 2001-01-31T12:00:00}, with a T for SQL's blank. */
    public JsonFormat isoTimestamps() {
        return with(JsonFormatOptions.TIMESTAMP_FORMAT.key(), JsonFormatOptionsUtil.ISO_8601);
    }

    @Override
    public JsonFormat with(String option, String value) {
        return of(stock().optionsWith(option, value));
    }
}
