package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.types.RowKind;

/**
 * Describes the columns of a sink's input that a Kafka record takes besides its key and value.
 *
 * @param width the number of the sink's columns. A table may have one more, the row kind
 * @param upserts whether a retraction is written as a tombstone
 * @param timestamp the index of the metadata column {@code timestamp}, or {@link #ABSENT}
 * @param headers the index of the metadata column {@code headers}, or {@link #ABSENT}
 */
@Internal
public record RecordLayout(int width, boolean upserts, int timestamp, int headers)
        implements Serializable {
    public static final int ABSENT = -1;

    public boolean hasKinds(GpuTable table) {
        return table.schema().getFieldCount() > width;
    }

    public RowKind kindOf(HostTable table, int row) {
        return hasKinds(table)
                ? RowKind.fromByteValue(table.column(width).data().get(row))
                : RowKind.INSERT;
    }

    boolean isTombstone(HostTable table, int row) {
        RowKind kind = kindOf(table, row);
        return upserts && (kind == RowKind.DELETE || kind == RowKind.UPDATE_BEFORE);
    }
}
