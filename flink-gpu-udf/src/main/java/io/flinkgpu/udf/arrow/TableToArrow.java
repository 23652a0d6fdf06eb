package io.flinkgpu.udf.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.TimestampUnit;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.ReferenceManager;
import org.apache.arrow.memory.util.MemoryUtil;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Converts a table on the host to an Arrow record batch. Only BOOLEANs and timestamps change their
 * layout.
 */
@Internal
public final class TableToArrow {
    private final Function<ByteBuffer, ArrowBuf> toBuffer;
    private final List<ArrowFieldNode> nodes = new ArrayList<>();
    private final List<ArrowBuf> buffers = new ArrayList<>();

    private TableToArrow(Function<ByteBuffer, ArrowBuf> toBuffer) {
        this.toBuffer = toBuffer;
    }

    /**
     * Returns a record batch that owns a copy of the table's data, with the schema of {@link
     * ArrowTypes#schemaOf}. The caller closes it.
     */
    public static ArrowRecordBatch copy(
            HostTable table, RowType schema, BufferAllocator allocator) {
        try (Scope scope = new Scope()) {
            return new TableToArrow(bytes -> copy(bytes, allocator, scope)).batch(table, schema);
        }
    }

    /**
     * Returns a record batch that points into the table's off-heap buffers, and has copies of only
     * its heap buffers. The table's memory must stay valid until the caller closes the batch.
     */
    public static ArrowRecordBatch view(
            HostTable table, RowType schema, BufferAllocator allocator) {
        try (Scope scope = new Scope()) {
            return new TableToArrow(
                            bytes ->
                                    bytes.isDirect()
                                            ? new ArrowBuf(
                                                            ReferenceManager.NO_OP,
                                                            null,
                                                            bytes.limit(),
                                                            MemoryUtil.getByteBufferAddress(bytes))
                                                    .writerIndex(bytes.limit())
                                            : copy(bytes, allocator, scope))
                    .batch(table, schema);
        }
    }

    private static ArrowBuf copy(ByteBuffer bytes, BufferAllocator allocator, Scope scope) {
        ArrowBuf buffer = scope.own(allocator.buffer(bytes.limit()));
        buffer.nioBuffer(0, bytes.limit()).put(0, bytes, 0, bytes.limit());
        return buffer.writerIndex(bytes.limit());
    }

    private ArrowRecordBatch batch(HostTable table, RowType schema) {
        for (int column = 0; column < schema.getFieldCount(); column++) {
            add(table.column(column), schema.getTypeAt(column));
        }
        return new ArrowRecordBatch(table.rowCount(), nodes, buffers);
    }

    private void add(HostColumn column, LogicalType type) {
        checkArgument(
                !(type instanceof MapType)
                        || column.children().get(0).children().get(0).nullCount() == 0,
                "A %s has a NULL key, which Arrow's maps cannot hold.",
                type);
        Layout layout = Layout.of(type);
        nodes.add(new ArrowFieldNode(column.rows(), column.nullCount()));
        buffers.add(toBuffer.apply(column.validity()));
        if (layout.hasOffsets()) {
            buffers.add(toBuffer.apply(column.offsets()));
        }
        if (!layout.isNested()) {
            buffers.add(toBuffer.apply(data(column, type)));
        }
        for (int child = 0; child < column.children().size(); child++) {
            add(column.children().get(child), Layout.children(type).get(child));
        }
    }

    private static ByteBuffer data(HostColumn column, LogicalType type) {
        if (type.is(LogicalTypeRoot.BOOLEAN)) {
            return ByteBuffer.wrap(
                    Arrays.copyOf(
                            column.trueRows().toByteArray(), Layout.bitmapBytes(column.rows())));
        } else if (!type.is(LogicalTypeFamily.TIMESTAMP)) {
            return column.data();
        }
        TimestampUnit unit = TimestampUnit.of(type);
        ByteBuffer counts = ByteBuffer.allocate(column.rows() * Long.BYTES).order(LITTLE_ENDIAN);
        for (int row = 0; row < column.rows(); row++) {
            if (!column.isNull(row)) {
                long millis = column.getLong(2 * row + 1);
                if (unit.perMilli() > 1 && Math.abs(millis) > unit.maxMillis()) {
                    throw unit.outOfRange(millis);
                }
                counts.putLong(
                        row * Long.BYTES,
                        millis * unit.perMilli() + column.getLong(2 * row) / unit.nanos());
            }
        }
        return counts;
    }
}
