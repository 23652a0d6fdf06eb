package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.types.RowKind;

/**
 * Which of a table's columns a record takes besides its key and value.
 *
 * @param width how many columns the sink has. One more, if a table has it, is the row kind
 * @param upserts whether a retraction is a tombstone
 * @param timestamp the index of that metadata column, or {@link #ABSENT}
 * @param headers the index of that metadata column, or {@link #ABSENT}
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
