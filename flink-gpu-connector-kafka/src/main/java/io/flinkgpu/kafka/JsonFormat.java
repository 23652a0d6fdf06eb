package io.flinkgpu.kafka;

import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.factories.FactoryUtil;

/** Flink's {@code json} format, with its options and its results. Immutable. */
@PublicEvolving
public final class JsonFormat implements Serializable {
    private static final long serialVersionUID = 1L;

    private static final String PREFIX = JsonFormatFactory.IDENTIFIER + ".";

    private final Configuration options;

    private JsonFormat(Configuration options) {
        this.options = options;
    }

    public static JsonFormat defaults() {
        return new JsonFormat(new Configuration());
    }

    /**
     * The format with options as a table's DDL gives them, such as {@code
     * json.timestamp-format.standard}. The prefix {@code json.} may be left out.
     *
     * @throws ValidationException for an unknown option or a bad value
     */
    public static JsonFormat of(Map<String, String> options) {
        Set<ConfigOption<?>> known = new JsonFormatFactory().optionalOptions();
        List<String> keys = known.stream().map(ConfigOption::key).sorted().toList();
        Configuration config = new Configuration();
        options.forEach(
                (name, value) -> {
                    String key = name.startsWith(PREFIX) ? name.substring(PREFIX.length()) : name;
                    if (!keys.contains(key)) {
                        throw new ValidationException(
                                String.format(
                                        "The json format has no option '%s'. Its options are %s.",
                                        name, keys));
                    }
                    config.setString(key, value);
                });
        FactoryUtil.validateFactoryOptions(Set.of(), known, config);
        JsonFormatOptionsUtil.validateDecodingFormatOptions(config);
        JsonFormatOptionsUtil.validateEncodingFormatOptions(config);
        return new JsonFormat(config);
    }

    /** Reads a field that does not parse as NULL, and skips a message that does not. */
    public JsonFormat ignoreParseErrors() {
        return with(JsonFormatOptions.IGNORE_PARSE_ERRORS, "true");
    }

    /** Refuses a message that lacks a declared field, which otherwise reads as NULL. */
    public JsonFormat failOnMissingField() {
        return with(JsonFormatOptions.FAIL_ON_MISSING_FIELD, "true");
    }

    /** Spells timestamps as {@code 2001-01-31T12:00:00}, with a T for SQL's blank. */
    public JsonFormat isoTimestamps() {
        return with(JsonFormatOptions.TIMESTAMP_FORMAT, JsonFormatOptionsUtil.ISO_8601);
    }

    private JsonFormat with(ConfigOption<?> option, String value) {
        Map<String, String> changed = new HashMap<>(options.toMap());
        changed.put(option.key(), value);
        return of(changed);
    }

    Configuration options() {
        return options;
    }
}
