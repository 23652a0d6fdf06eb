package io.flinkgpu.kafka;

import io.flinkgpu.formats.StockFormat;
import java.io.Serializable;
import java.util.Map;
import org.apache.flink.annotation.PublicEvolving;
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
    private static final long serialVersionUID = 2L;

    private final StockFormat stock;

    KafkaFormat(String identifier, Map<String, String> options) {
        this.stock = new StockFormat(identifier, options);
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
        return of(StockFormat.CONFLUENT, Map.of("url", registryUrl));
    }

    /** The bytes as they are, for one column. */
    public static KafkaFormat raw() {
        return of("raw", Map.of());
    }

    /** The same format with one more option. */
    public KafkaFormat with(String option, String value) {
        return of(stock.identifier(), stock.optionsWith(option, value));
    }

    final StockFormat stock() {
        return stock;
    }
}
