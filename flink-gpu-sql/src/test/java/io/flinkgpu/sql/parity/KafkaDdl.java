package io.flinkgpu.sql.parity;

import io.flinkgpu.testing.EmbeddedKafka;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Builds the CREATE TABLE of a Kafka table, whose format is JSON unless an option says otherwise.
 */
public final class KafkaDdl {
    private final String name;
    private final String columns;
    private final Map<String, String> options = new TreeMap<>();

    public KafkaDdl(String name, String columns, EmbeddedKafka kafka) {
        this.name = name;
        this.columns = columns;
        with("connector", "kafka");
        with("format", "json");
        with("properties.bootstrap.servers", kafka.bootstrapServers());
    }

    /** Sets options, given as alternating keys and values. An empty value removes the option. */
    public KafkaDdl with(String... pairs) {
        for (int at = 0; at < pairs.length; at += 2) {
            options.put(pairs[at], pairs[at + 1]);
        }
        options.values().removeIf(String::isEmpty);
        return this;
    }

    /**
     * Reads from the earliest offsets and, if bounded, up to the latest ones at the job's start.
     */
    public KafkaDdl fromEarliest(boolean bounded) {
        return with("scan.startup.mode", "earliest-offset")
                .with("scan.bounded.mode", bounded ? "latest-offset" : "unbounded");
    }

    public String statement() {
        return options.entrySet().stream()
                .map(option -> "'" + option.getKey() + "' = '" + option.getValue() + "'")
                .collect(
                        Collectors.joining(
                                ", ", "CREATE TABLE " + name + " (" + columns + ") WITH (", ")"));
    }
}
