package io.flinkgpu.udf.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.TimestampUnit;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;

/**
 * Copies an Arrow record batch into a table on the heap. The batch must have the schema that {@link
 * ArrowTypes#schemaOf} gives.
 */
@Internal
public final class ArrowToTable {
    private final Iterator<ArrowFieldNode> nodes;
    private final Iterator<ArrowBuf> buffers;

    /**
     * Whether the column being read is valid in Arrow but not in {@link Layout}, and so must be
     * rebuilt row by row. For example, Arrow allows a NULL list to have elements.
     */
    private boolean needsRebuild;

    private ArrowToTable(ArrowRecordBatch batch) {
        nodes = batch.getNodes().iterator();
        buffers = batch.getBuffers().iterator();
    }

    public static HostTable table(ArrowRecordBatch batch, RowType schema) {
        ArrowToTable reader = new ArrowToTable(batch);
        return new HostTable(
                schema,
                batch.getLength(),
                schema.getChildren().stream().map(reader::readNormalizedColumn).toList());
    }

    private HostColumn readNormalizedColumn(LogicalType type) {
        needsRebuild = false;
        HostColumn column = column(type);
        if (!needsRebuild) {
            return column;
        }
        ColumnBuilder rebuilt = new ColumnBuilder(type);
        for (int row = 0; row < column.rows(); row++) {
            rebuilt.append(column.get(row));
        }
        return rebuilt.build();
    }

    private HostColumn column(LogicalType type) {
        Layout layout = Layout.of(type);
        ArrowFieldNode node = nodes.next();
        int rows = node.getLength();
        ByteBuffer validity = nextBuffer(node.getNullCount() == 0 ? 0 : Layout.bitmapBytes(rows));
        if (validity.hasRemaining() && rows % Byte.SIZE != 0) {
            int last = validity.limit() - 1;
            validity.put(last, (byte) (validity.get(last) & ((1 << (rows % Byte.SIZE)) - 1)));
        }
        ByteBuffer offsets = layout.hasOffsets() ? offsets(rows) : HostColumn.EMPTY_BUFFER;
        ByteBuffer data =
                layout.isNested()
                        ? HostColumn.EMPTY_BUFFER
                        : layout.hasOffsets()
                                ? nextBuffer(offsets.getInt(rows * Integer.BYTES))
                                : values(type, rows);
        List<HostColumn> children = Layout.children(type).stream().map(this::column).toList();
        HostColumn column =
                new HostColumn(type, rows, node.getNullCount(), validity, offsets, data, children);
        needsRebuild |= !conformsToLayout(column, layout);
        return column;
    }

    private ByteBuffer offsets(int rows) {
        // For a column without rows, Arrow may omit the single offset.
        ByteBuffer offsets = nextBuffer(rows == 0 ? 0 : (rows + 1) * Integer.BYTES);
        return rows == 0 ? allocate(Integer.BYTES) : offsets;
    }

    private ByteBuffer values(LogicalType type, int rows) {
        int bytes = rows * Layout.of(type).width();
        if (type.is(LogicalTypeRoot.BOOLEAN)) {
            ByteBuffer values = allocate(bytes);
            BitSet.valueOf(nextBuffer(Layout.bitmapBytes(rows))).get(0, rows).stream()
                    .forEach(row -> values.put(row, (byte) 1));
            return values;
        } else if (!type.is(LogicalTypeFamily.TIMESTAMP)) {
            return nextBuffer(bytes);
        }
        TimestampUnit unit = TimestampUnit.of(type);
        ByteBuffer counts = nextBuffer(rows * Long.BYTES);
        ByteBuffer values = allocate(bytes);
        while (counts.hasRemaining()) {
            long count = counts.getLong();
            values.putLong((long) Math.floorMod(count, unit.perMilli()) * unit.nanos())
                    .putLong(Math.floorDiv(count, unit.perMilli()));
        }
        return values.flip();
    }

    /** Returns a heap copy of the first bytes of the batch's next buffer. */
    private ByteBuffer nextBuffer(int bytes) {
        ByteBuffer copy = allocate(bytes);
        buffers.next().getBytes(0, copy.array(), copy.arrayOffset(), bytes);
        return copy;
    }

    private static ByteBuffer allocate(int bytes) {
        return ByteBuffer.allocate(bytes).order(LITTLE_ENDIAN);
    }

    private static boolean conformsToLayout(HostColumn column, Layout layout) {
        int end = layout.hasOffsets() ? column.offset(column.rows()) : column.rows();
        if ((layout.hasOffsets() && column.offset(0) != 0)
                || column.children().stream().anyMatch(child -> child.rows() != end)) {
            return false;
        }
        return column.nullCount() == 0
                || layout.width() > 0
                || IntStream.range(0, column.rows())
                        .filter(column::isNull)
                        .allMatch(
                                row ->
                                        layout.hasOffsets()
                                                ? column.offset(row) == column.offset(row + 1)
                                                : column.children().stream()
                                                        .allMatch(field -> field.isNull(row)));
    }
}
