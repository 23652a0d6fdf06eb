package io.flinkgpu.kafka.source;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/** The metadata columns of Flink's Kafka tables. */
@Internal
public enum Metadata {
    TOPIC(record -> StringData.fromString(record.topic())),
    PARTITION(ConsumerRecord::partition),
    HEADERS(Metadata::headers),
    LEADER_EPOCH(record -> record.leaderEpoch().orElse(null)),
    OFFSET(ConsumerRecord::offset),
    TIMESTAMP(record -> TimestampData.fromEpochMillis(record.timestamp())),
    TIMESTAMP_TYPE(record -> StringData.fromString(record.timestampType().toString()));

    @SuppressWarnings("ImmutableEnumChecker") // It has no state.
    private final Function<ConsumerRecord<?, ?>, @Nullable Object> reader;

    Metadata(Function<ConsumerRecord<?, ?>, @Nullable Object> reader) {
        this.reader = reader;
    }

    /** By its key in DDL. */
    static Optional<Metadata> of(String key) {
        return Arrays.stream(values())
                .filter(each -> each.name().toLowerCase(Locale.ROOT).replace('_', '-').equals(key))
                .findAny();
    }

    /** The value as {@link RowData} holds it. */
    @Nullable Object read(ConsumerRecord<?, ?> record) {
        return reader.apply(record);
    }

    private static Object headers(ConsumerRecord<?, ?> record) {
        Map<StringData, byte[]> headers = new HashMap<>();
        for (Header header : record.headers()) {
            headers.put(StringData.fromString(header.key()), header.value());
        }
        return new GenericMapData(headers);
    }
}
