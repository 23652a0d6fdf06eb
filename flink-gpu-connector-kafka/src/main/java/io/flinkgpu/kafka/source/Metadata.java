package io.flinkgpu.kafka.source;

import io.flinkgpu.core.table.Schemas;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/** The metadata columns of Flink's Kafka tables. */
@Internal
public enum Metadata {
    TOPIC("STRING"),
    PARTITION("INT"),
    HEADERS("MAP<STRING, BYTES>"),
    LEADER_EPOCH("INT"),
    OFFSET("BIGINT"),
    TIMESTAMP("TIMESTAMP_LTZ(3)"),
    TIMESTAMP_TYPE("STRING");

    private final String type;

    Metadata(String type) {
        this.type = type;
    }

    /** By its key in DDL. */
    public static Optional<Metadata> of(String key) {
        return Arrays.stream(values()).filter(each -> each.key().equals(key)).findAny();
    }

    public String key() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    public LogicalType type() {
        return Schemas.parse("c " + type).getTypeAt(0);
    }
}
