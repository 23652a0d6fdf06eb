package io.flinkgpu.kafka;

import java.util.Map;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;

/**
 * Flink's {@code json} format, which takes the same options and gives the same results as in a
 * table. Immutable.
 */
@PublicEvolving
public final class JsonFormat extends KafkaFormat {
    private static final long serialVersionUID = 2L;

    private JsonFormat(Map<String, String> options) {
        super(JsonFormatFactory.IDENTIFIER, options);
        JsonFormatOptionsUtil.validateDecodingFormatOptions(stock().options());
        JsonFormatOptionsUtil.validateEncodingFormatOptions(stock().options());
    }

    /** Returns the format with Flink's default for every option. */
    public static JsonFormat defaults() {
        return of(Map.of());
    }

    /**
     * Returns the format with the given options.
     *
     * @param options as in a table's DDL, such as {@code json.timestamp-format.standard}. The
     *     prefix {@code json.} may be left out
     * @throws org.apache.flink.table.api.ValidationException for an unknown option or a bad value
     */
    public static JsonFormat of(Map<String, String> options) {
        return new JsonFormat(options);
    }

    /** Returns a copy that reads an unparsable field as NULL, and skips an unparsable message. */
    public JsonFormat ignoreParseErrors() {
        return with(JsonFormatOptions.IGNORE_PARSE_ERRORS.key(), "true");
    }

    /** Returns a copy that rejects a message without a declared field, instead of reading NULL. */
    public JsonFormat failOnMissingField() {
        return with(JsonFormatOptions.FAIL_ON_MISSING_FIELD.key(), "true");
    }

    /**
     * Returns a copy whose timestamps are in ISO 8601, as in {@code 2001-01-31T12:00:00}. The
     * default is SQL's form, with a space in place of the T.
     */
    public JsonFormat isoTimestamps() {
        return with(JsonFormatOptions.TIMESTAMP_FORMAT.key(), JsonFormatOptionsUtil.ISO_8601);
    }

    @Override
    public JsonFormat with(String option, String value) {
        return of(stock().optionsWith(option, value));
    }
}
