package io.flinkgpu.state.tier;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.nio.ByteBuffer;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * Writes the rows of a table one after another, so that one of them can be read without the others.
 * It is immutable, and any thread may use it.
 *
 * <pre>
 * row   = length:int32 value*
 * value = 0:int8 | 1:int8 (fixed-width-bytes | length:int32 bytes | count:int32 value* | value*)
 * </pre>
 *
 * <p>A value is NULL, or has the form of its {@link Layout}. These bytes never outlive the process.
 */
final class RowBytes {
    private final Layout layout;
    private final RowBytes[] children;

    RowBytes(LogicalType type) {
        layout = Layout.of(type);
        children = Layout.children(type).stream().map(RowBytes::new).toArray(RowBytes[]::new);
    }

    /** Returns an upper bound on the bytes that {@link #writeRow} takes for all rows of a table. */
    static long maxBytes(HostTable table) {
        return table.sizeInBytes()
                + (long) table.rowCount() * Integer.BYTES
                + values(table.asColumn());
    }

    private static long values(HostColumn column) {
        long values = column.rows();
        for (HostColumn child : column.children()) {
            values += values(child);
        }
        return values;
    }

    /**
     * Appends a row to a little-endian buffer on the heap. {@code table} is a table as one column.
     */
    void writeRow(HostColumn table, int row, ByteBuffer out) {
        int start = out.position();
        writeFields(table, row, out.putInt(0));
        out.putInt(start, out.position() - start);
    }

    private void writeFields(HostColumn column, int row, ByteBuffer out) {
        for (int field = 0; field < children.length; field++) {
            children[field].writeValue(column.children().get(field), row, out);
        }
    }

    private void writeValue(HostColumn column, int row, ByteBuffer out) {
        if (column.isNull(row)) {
            out.put((byte) 0);
            return;
        }
        out.put((byte) 1);
        switch (layout) {
            case INT32, FLOAT32 -> out.putInt(column.getInt(row));
            case INT64, FLOAT64 -> out.putLong(column.getLong(row));
            case BOOL8, INT8, INT16, INT128 ->
                    copy(column, row * layout.width(), layout.width(), out);
            case VARIABLE -> {
                int length = column.offset(row + 1) - column.offset(row);
                copy(column, column.offset(row), length, out.putInt(length));
            }
            case LIST -> {
                out.putInt(column.offset(row + 1) - column.offset(row));
                for (int element = column.offset(row);
                        element < column.offset(row + 1);
                        element++) {
                    children[0].writeValue(column.children().get(0), element, out);
                }
            }
            case STRUCT -> writeFields(column, row, out);
        }
    }

    private static void copy(HostColumn column, int start, int length, ByteBuffer out) {
        column.data().get(start, out.array(), out.arrayOffset() + out.position(), length);
        out.position(out.position() + length);
    }

    /** Moves the buffer's position past one row. */
    static void skipRow(ByteBuffer in) {
        in.position(in.position() + in.getInt(in.position()));
    }

    /** Appends the row at the buffer's position to the builder of a table, and moves past it. */
    void readRow(ByteBuffer in, ColumnBuilder table) {
        readFields(in.position(in.position() + Integer.BYTES), table);
    }

    private void readFields(ByteBuffer in, ColumnBuilder column) {
        for (int field = 0; field < children.length; field++) {
            children[field].readValue(in, column.child(field));
        }
        column.endRow();
    }

    private void readValue(ByteBuffer in, ColumnBuilder column) {
        if (in.get() == 0) {
            column.append(null);
            return;
        }
        switch (layout) {
            case INT32, FLOAT32 -> column.appendInt(in.getInt());
            case INT64, FLOAT64 -> column.appendLong(in.getLong());
            case BOOL8, INT8, INT16, INT128, VARIABLE -> {
                int length = layout == Layout.VARIABLE ? in.getInt() : layout.width();
                column.appendBytes(in, in.position(), length);
                in.position(in.position() + length);
            }
            case LIST -> {
                for (int count = in.getInt(); count > 0; count--) {
                    children[0].readValue(in, column.child(0));
                }
                column.endRow();
            }
            case STRUCT -> readFields(in, column);
        }
    }
}
