package io.flinkgpu.core.table;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.apache.flink.util.Preconditions.checkState;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link HostColumn} on the heap, from single values and from ranges of other columns. Not
 * thread-safe.
 */
@Internal
public final class ColumnBuilder {
    private final LogicalType type;
    private final Layout layout;
    private final List<ColumnBuilder> children;
    private final RowData.FieldGetter[] fieldGetters;
    private final ArrayData.ElementGetter[] elementGetters;
    private final BitSet nulls = new BitSet();
    private ByteBuffer offsets = ByteBuffer.allocate(0);
    private ByteBuffer data = ByteBuffer.allocate(0);
    private int rows;

    public ColumnBuilder(LogicalType type) {
        this.type = type;
        this.layout = Layout.of(type);
        this.children = Layout.children(type).stream().map(ColumnBuilder::new).toList();
        List<LogicalType> childTypes = type.getChildren();
        this.fieldGetters =
                new RowData.FieldGetter[layout == Layout.STRUCT ? childTypes.size() : 0];
        Arrays.setAll(
                fieldGetters, field -> RowData.createFieldGetter(childTypes.get(field), field));
        this.elementGetters =
                new ArrayData.ElementGetter[layout == Layout.LIST ? childTypes.size() : 0];
        Arrays.setAll(elementGetters, part -> ArrayData.createElementGetter(childTypes.get(part)));
        if (layout.hasOffsets()) {
            appendOffset(0);
        }
    }

    public int rows() {
        return rows;
    }

    public long sizeInBytes() {
        long size = (long) offsets.position() + data.position();
        for (int child = 0; child < children.size(); child++) {
            size += children.get(child).sizeInBytes();
        }
        return size;
    }

    /** Appends a copy of a value, which is in the internal form that {@link RowData} uses. */
    public void append(@Nullable Object value) {
        ensureRoom(layout.width());
        if (value == null) {
            appendNull();
        } else {
            appendValue(value);
        }
        endRow();
    }

    /** Appends to an INT column. */
    public void appendInt(int value) {
        ensureRoom(Integer.BYTES).putInt(value);
        rows++;
    }

    /** Appends to a BIGINT column. */
    public void appendLong(long value) {
        ensureRoom(Long.BYTES).putLong(value);
        rows++;
    }

    /** Appends epoch milliseconds to a column of timestamps. */
    public void appendMillis(long millis) {
        ensureRoom(layout.width()).putLong(0).putLong(millis);
        rows++;
    }

    /** Appends the bytes of one value to a column that is not nested. */
    public void appendBytes(ByteBuffer source, int start, int length) {
        ensureRoom(length)
                .put(data.position(), source, start, length)
                .position(data.position() + length);
        endRow();
    }

    /**
     * Returns the builder of a ROW's field or of a list's elements. After appending to the
     * children, call {@link #endRow} on this builder.
     */
    public ColumnBuilder child(int index) {
        return children.get(index);
    }

    /** Completes a row whose bytes, fields or elements have been appended. */
    public void endRow() {
        if (layout.hasOffsets()) {
            appendOffset(endOffset());
        }
        rows++;
    }

    private void appendNull() {
        nulls.set(rows);
        data.position(data.position() + layout.width());
        if (layout == Layout.STRUCT) {
            children.forEach(field -> field.append(null));
        }
    }

    private void appendValue(Object value) {
        switch (layout) {
            case BOOL8 -> data.put((byte) ((Boolean) value ? 1 : 0));
            case INT8 -> data.put((Byte) value);
            case INT16 -> data.putShort((Short) value);
            case INT32 -> data.putInt((Integer) value);
            case INT64 -> data.putLong((Long) value);
            case FLOAT32 -> data.putFloat((Float) value);
            case FLOAT64 -> data.putDouble((Double) value);
            case INT128 -> {
                Int128 halves = Int128.ofValue(value);
                data.putLong(halves.low()).putLong(halves.high());
            }
            case VARIABLE -> {
                byte[] bytes = value instanceof StringData text ? text.toBytes() : (byte[]) value;
                ensureRoom(bytes.length).put(bytes);
            }
            case STRUCT -> {
                for (int field = 0; field < fieldGetters.length; field++) {
                    children.get(field).appendField((RowData) value, field, fieldGetters[field]);
                }
            }
            case LIST -> {
                if (value instanceof MapData map) {
                    appendEntries(map.keyArray(), map.valueArray());
                } else {
                    appendElements((ArrayData) value);
                }
            }
        }
    }

    /** Appends a field of a row. Numbers are read directly, since the getter would box them. */
    private void appendField(RowData row, int field, RowData.FieldGetter getter) {
        if (row.isNullAt(field)) {
            append(null);
            return;
        }
        switch (layout) {
            case INT32 -> appendInt(row.getInt(field));
            case INT64 -> appendLong(row.getLong(field));
            case FLOAT32 -> appendInt(Float.floatToRawIntBits(row.getFloat(field)));
            case FLOAT64 -> appendLong(Double.doubleToRawLongBits(row.getDouble(field)));
            default -> append(getter.getFieldOrNull(row));
        }
    }

    private void appendElements(ArrayData elements) {
        for (int index = 0; index < elements.size(); index++) {
            children.get(0).append(elementGetters[0].getElementOrNull(elements, index));
        }
    }

    private void appendEntries(ArrayData keys, ArrayData values) {
        for (int index = 0; index < keys.size(); index++) {
            children.get(0)
                    .append(
                            GenericRowData.of(
                                    elementGetters[0].getElementOrNull(keys, index),
                                    elementGetters[1].getElementOrNull(values, index)));
        }
    }

    /** Appends the rows from {@code from} up to {@code to} of a column of the same type. */
    void appendRange(HostColumn source, int from, int to) {
        if (source.nullCount() > 0) {
            for (int row = from; row < to; row++) {
                if (source.isNull(row)) {
                    nulls.set(rows + row - from);
                }
            }
        }
        int first = layout.hasOffsets() ? source.offset(from) : from;
        int last = layout.hasOffsets() ? source.offset(to) : to;
        if (layout.hasOffsets()) {
            int shift = endOffset() - first;
            for (int row = from + 1; row <= to; row++) {
                appendOffset(source.offset(row) + shift);
            }
        }
        if (layout.isNested()) {
            for (int child = 0; child < children.size(); child++) {
                children.get(child).appendRange(source.children().get(child), first, last);
            }
        } else {
            int bytesPerElement = Math.max(1, layout.width());
            int length = (last - first) * bytesPerElement;
            ensureRoom(length).put(source.data().slice(first * bytesPerElement, length));
        }
        rows += to - from;
    }

    /** Returns the column. It shares this builder's memory, so append nothing afterwards. */
    public HostColumn build() {
        BitSet valid = new BitSet(rows);
        valid.set(0, rows);
        valid.andNot(nulls);
        return new HostColumn(
                type,
                rows,
                nulls.cardinality(),
                ByteBuffer.wrap(Arrays.copyOf(valid.toByteArray(), Layout.bitmapBytes(rows))),
                offsets.slice(0, offsets.position()),
                data.slice(0, data.position()),
                children.stream().map(ColumnBuilder::build).toList());
    }

    /**
     * Returns the data buffer with room for this many more bytes. The field is assigned only when
     * the buffer grows, since each assignment costs a write barrier of the garbage collector.
     */
    private ByteBuffer ensureRoom(int bytes) {
        if (data.remaining() < bytes) {
            data = withRoom(data, bytes);
        }
        return data;
    }

    private int endOffset() {
        return layout == Layout.LIST ? children.get(0).rows : data.position();
    }

    private void appendOffset(int offset) {
        offsets = withRoom(offsets, Integer.BYTES).putInt(offset);
    }

    private static ByteBuffer withRoom(ByteBuffer buffer, int bytes) {
        if (buffer.remaining() >= bytes) {
            return buffer;
        }
        long needed = (long) buffer.position() + bytes;
        long largest = Integer.MAX_VALUE - Long.BYTES;
        checkState(needed <= largest, "A column cannot hold more than 2 GiB.");
        int capacity = (int) Math.min(largest, Math.max(needed, 2L * buffer.capacity()));
        return ByteBuffer.allocate(capacity).order(LITTLE_ENDIAN).put(buffer.flip());
    }
}
