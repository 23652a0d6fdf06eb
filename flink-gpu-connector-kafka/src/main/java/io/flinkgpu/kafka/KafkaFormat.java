package io.flinkgpu.kafka;

import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.formats.json.JsonFormatFactory;

/**
 * One of Flink's formats, with its options and its results. Immutable.
 *
 * <p>The GPU reads and writes {@code json}, {@code csv}, {@code avro} and {@code avro-confluent},
 * and reads {@code raw}. Any other format of inserts runs on the CPU. The format's jar must be on
 * the class path, as for a table.
 */
@PublicEvolving
public class KafkaFormat implements Serializable {
    private static final long serialVersionUID = 1L;

    private final String identifier;
    private final Configuration options;

    /** The identifier and a dot may stand before an option's key. */
    KafkaFormat(String identifier, Map<String, String> options) {
        this.identifier = identifier;
        this.options = new Configuration();
        String prefix = identifier + ".";
        options.forEach(
                (name, value) ->
                        this.options.setString(
                                name.startsWith(prefix) ? name.substring(prefix.length()) : name,
                                value));
        FormatFactories.checkOptions(identifier, this.options);
    }

    /**
     * The format with options as a table's DDL gives them, such as {@code csv.field-delimiter}. The
     * prefix may be left out.
     *
     * @throws org.apache.flink.table.api.ValidationException for an unknown format or option, or a
     *     bad value
     */
    public static KafkaFormat of(String identifier, Map<String, String> options) {
        return identifier.equals(JsonFormatFactory.IDENTIFIER)
                ? JsonFormat.of(options)
                : new KafkaFormat(identifier, options);
    }

    public static KafkaFormat csv() {
        return of("csv", Map.of());
    }

    /** Avro with no frame, in the schema that Flink derives from the columns. */
    public static KafkaFormat avro() {
        return of("avro", Map.of());
    }

    /**
     * Avro with the id of its writer's schema in front. A sink's subject is named after its topic.
     */
    public static KafkaFormat avroConfluent(String registryUrl) {
        return of(FormatFactories.CONFLUENT, Map.of("url", registryUrl));
    }

    /** The bytes as they are, for one column. */
    public static KafkaFormat raw() {
        return of("raw", Map.of());
    }

    /** The same format with one more option. */
    public KafkaFormat with(String option, String value) {
        return of(identifier, changed(option, value));
    }

    final Map<String, String> changed(String option, String value) {
        Map<String, String> all = new LinkedHashMap<>(options.toMap());
        all.put(option, value);
        return all;
    }

    final String identifier() {
        return identifier;
    }

    final Configuration options() {
        return options;
    }
}
