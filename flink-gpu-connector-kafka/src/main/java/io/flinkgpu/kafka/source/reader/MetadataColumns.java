package io.flinkgpu.kafka.source.reader;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.formats.message.FetchedRecords;
import io.flinkgpu.kafka.source.MetadataKind;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * Builds the metadata columns of one batch on the heap, with a row for each record. It allocates no
 * object per record.
 */
final class MetadataColumns {
    /** An upper bound on the bytes of one value, apart from the topic's name and the headers. */
    private static final int FIXED_BYTES = 20;

    private static final Map<Integer, ByteBuffer> TIMESTAMP_TYPES = new HashMap<>();

    static {
        for (TimestampType type : TimestampType.values()) {
            TIMESTAMP_TYPES.put(type.id, UTF_8.encode(type.toString()));
        }
    }

    private final List<MetadataKind> kinds;
    private final List<ColumnBuilder> columns;
    private final HeaderCopier headers = new HeaderCopier();
    private @Nullable HostTable built;

    MetadataColumns(List<MetadataKind> kinds, List<LogicalType> types) {
        this.kinds = kinds;
        this.columns = types.stream().map(ColumnBuilder::new).toList();
    }

    boolean hasHeaders() {
        return kinds.contains(MetadataKind.HEADERS);
    }

    /** Returns about how many bytes each record of a partition adds, apart from its headers. */
    int bytesPerRecord(TopicPartition partition) {
        return FIXED_BYTES * kinds.size()
                + (kinds.contains(MetadataKind.TOPIC) ? partition.topic().length() : 0);
    }

    /**
     * Returns the size of a record's headers as a MAP, with an offset for each key and each value.
     */
    int bytesOfHeaders(FetchedRecords records, int record) {
        return records.headersLength(record) + 2 * Integer.BYTES * headers.count(records, record);
    }

    void add(TopicPartition partition, FetchedRecords records, int from, int to) {
        for (int index = 0; index < kinds.size(); index++) {
            IntConsumer append = appender(kinds.get(index), columns.get(index), partition, records);
            for (int record = from; record < to; record++) {
                append.accept(record);
            }
        }
    }

    private IntConsumer appender(
            MetadataKind kind,
            ColumnBuilder column,
            TopicPartition partition,
            FetchedRecords records) {
        return switch (kind) {
            case TOPIC -> {
                ByteBuffer topic = UTF_8.encode(partition.topic());
                yield record -> column.appendBytes(topic, 0, topic.limit());
            }
            case PARTITION -> record -> column.appendInt(partition.partition());
            case HEADERS -> record -> headers.append(records, record, column);
            case LEADER_EPOCH ->
                    record -> {
                        if (records.leaderEpoch(record) < 0) {
                            column.append(null);
                        } else {
                            column.appendInt(records.leaderEpoch(record));
                        }
                    };
            case OFFSET -> record -> column.appendLong(records.offset(record));
            case TIMESTAMP -> record -> column.appendMillis(records.timestamp(record));
            case TIMESTAMP_TYPE ->
                    record -> {
                        ByteBuffer name =
                                requireNonNull(TIMESTAMP_TYPES.get(records.timestampType(record)));
                        column.appendBytes(name, 0, name.limit());
                    };
        };
    }

    /**
     * Returns the rows from {@code from} up to {@code to}. No record may be added after this call.
     */
    HostTable rows(int from, int to) {
        if (built == null) {
            built =
                    HostTable.of(
                            columns.get(0).rows(),
                            columns.stream().map(ColumnBuilder::build).toList());
        }
        return to - from == built.rowCount() ? built : built.slice(from, to);
    }

    boolean isEmpty() {
        return kinds.isEmpty();
    }
}
