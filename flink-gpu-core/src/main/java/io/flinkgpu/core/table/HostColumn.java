package io.flinkgpu.core.table;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TinyIntType;
import org.apache.flink.table.types.logical.utils.LogicalTypeUtils;
import org.jspecify.annotations.Nullable;

/**
 * An immutable column in host memory, in its type's {@link Layout}. Each buffer starts at index 0
 * and has its exact length. A buffer that the layout does not use is empty, and so is the validity
 * bitmap of a column without NULLs.
 *
 * <p>The column does not own its buffers, and all readers share them: never change their position.
 */
@Internal
public final class HostColumn {
    /** The empty buffer, for one that a column does not use. */
    public static final ByteBuffer EMPTY_BUFFER = ByteBuffer.allocate(0);

    private static final long LOW_BITS = 0x7f7f7f7f7f7f7f7fL;

    private final LogicalType type;
    private final int rows;
    private final int nullCount;
    private final ByteBuffer validity;
    private final ByteBuffer offsets;
    private final ByteBuffer data;
    private final List<HostColumn> children;

    public HostColumn(
            LogicalType type,
            int rows,
            int nullCount,
            ByteBuffer validity,
            ByteBuffer offsets,
            ByteBuffer data,
            List<HostColumn> children) {
        this.type = type;
        this.rows = rows;
        this.nullCount = nullCount;
        this.validity = nullCount == 0 ? EMPTY_BUFFER : validity.slice();
        this.offsets = offsets.slice().order(LITTLE_ENDIAN);
        this.data = data.slice().order(LITTLE_ENDIAN);
        this.children = children;
    }

    /** Copies the values into an INT column without NULLs. */
    public static HostColumn ofInts(int[] values) {
        ByteBuffer data = ByteBuffer.allocate(values.length * Integer.BYTES).order(LITTLE_ENDIAN);
        data.asIntBuffer().put(values);
        return new HostColumn(
                new IntType(), values.length, 0, EMPTY_BUFFER, EMPTY_BUFFER, data, List.of());
    }

    /** Copies the values into a BIGINT column without NULLs. */
    public static HostColumn ofLongs(long[] values) {
        ByteBuffer data = ByteBuffer.allocate(values.length * Long.BYTES).order(LITTLE_ENDIAN);
        data.asLongBuffer().put(values);
        return new HostColumn(
                new BigIntType(), values.length, 0, EMPTY_BUFFER, EMPTY_BUFFER, data, List.of());
    }

    /** Wraps the array, without copying it, as a TINYINT column without NULLs. */
    public static HostColumn ofBytes(byte[] values) {
        return new HostColumn(
                new TinyIntType(),
                values.length,
                0,
                EMPTY_BUFFER,
                EMPTY_BUFFER,
                ByteBuffer.wrap(values),
                List.of());
    }

    public LogicalType type() {
        return type;
    }

    public int rows() {
        return rows;
    }

    public int nullCount() {
        return nullCount;
    }

    /**
     * Returns the bitmap that has a bit set for each value that is not NULL. Read it by index only.
     */
    public ByteBuffer validity() {
        return validity;
    }

    public ByteBuffer offsets() {
        return offsets;
    }

    public ByteBuffer data() {
        return data;
    }

    public List<HostColumn> children() {
        return children;
    }

    public long sizeInBytes() {
        long size = (long) validity.limit() + offsets.limit() + data.limit();
        // Not a stream: many threads call this for small tables, and streams then contend.
        for (int child = 0; child < children.size(); child++) {
            size += children.get(child).sizeInBytes();
        }
        return size;
    }

    public boolean isNull(int row) {
        return nullCount > 0 && (validity.get(row >>> 3) & (1 << (row & 7))) == 0;
    }

    public int getInt(int row) {
        return data.getInt(row * Integer.BYTES);
    }

    public long getLong(int row) {
        return data.getLong(row * Long.BYTES);
    }

    /** Copies the values of an INT column without NULLs into an array. */
    public int[] toInts() {
        int[] values = new int[rows];
        data.asIntBuffer().get(values);
        return values;
    }

    /** Copies the values of a BIGINT column without NULLs into an array. */
    public long[] toLongs() {
        long[] values = new long[rows];
        data.asLongBuffer().get(values);
        return values;
    }

    /** Returns the rows of a BOOLEAN column that are TRUE. */
    public BitSet trueRows() {
        long[] words = new long[(rows + Long.SIZE - 1) / Long.SIZE];
        int row = 0;
        for (; row + Long.BYTES <= rows; row += Long.BYTES) {
            // Eight rows at a time: set the top bit of each byte that is not 0, then multiply to
            // collect those eight bits in the highest byte.
            long bytes = data.getLong(row);
            long marks = (bytes | ((bytes & LOW_BITS) + LOW_BITS)) & ~LOW_BITS;
            words[row / Long.SIZE] |= ((marks * 0x0002040810204081L) >>> 56) << row;
        }
        for (; row < rows; row++) {
            words[row / Long.SIZE] |= data.get(row) != 0 ? 1L << row : 0;
        }
        BitSet set = BitSet.valueOf(words);
        if (nullCount > 0) {
            set.and(BitSet.valueOf(validity));
        }
        return set;
    }

    /**
     * Returns the rows from {@code from} up to {@code to}, which share this column's data buffer.
     */
    HostColumn view(int from, int to) {
        Layout layout = Layout.of(type);
        int first = layout.hasOffsets() ? offset(from) : from;
        int last = layout.hasOffsets() ? offset(to) : to;
        BitSet valid =
                nullCount == 0
                        ? null
                        : BitSet.valueOf(
                                        validity.slice(
                                                from >>> 3, Layout.bitmapBytes(to) - (from >>> 3)))
                                .get(from & 7, (from & 7) + to - from);
        ByteBuffer rebased =
                ByteBuffer.allocate(layout.hasOffsets() ? (to - from + 1) * Integer.BYTES : 0)
                        .order(LITTLE_ENDIAN);
        for (int row = from; rebased.hasRemaining(); row++) {
            rebased.putInt(offset(row) - first);
        }
        int bytesPerElement = Math.max(1, layout.width());
        return new HostColumn(
                type,
                to - from,
                valid == null ? 0 : to - from - valid.cardinality(),
                valid == null
                        ? EMPTY_BUFFER
                        : ByteBuffer.wrap(
                                Arrays.copyOf(valid.toByteArray(), Layout.bitmapBytes(to - from))),
                rebased.flip(),
                layout.isNested()
                        ? EMPTY_BUFFER
                        : data.slice(first * bytesPerElement, (last - first) * bytesPerElement),
                children.stream().map(child -> child.view(first, last)).toList());
    }

    /**
     * Returns where a row's bytes or elements begin. Index {@code rows()} gives the last row's end.
     */
    public int offset(int row) {
        return offsets.getInt(row * Integer.BYTES);
    }

    /** Returns a copy of the value, in the internal form that {@link RowData} uses. */
    public @Nullable Object get(int row) {
        if (isNull(row)) {
            return null;
        }
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> data.get(row) != 0;
            case TINYINT -> data.get(row);
            case SMALLINT -> data.getShort(row * Short.BYTES);
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> getInt(row);
            case BIGINT -> getLong(row);
            case FLOAT -> data.getFloat(row * Float.BYTES);
            case DOUBLE -> data.getDouble(row * Double.BYTES);
            case DECIMAL -> int128(row).toDecimal((DecimalType) type);
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    int128(row).toTimestamp();
            case CHAR, VARCHAR -> StringData.fromBytes(bytes(row));
            case BINARY, VARBINARY -> bytes(row);
            case ROW -> row(children, row);
            case ARRAY -> array(row);
            case MAP -> map(row);
            default -> throw new IllegalStateException("No column has type " + type);
        };
    }

    static GenericRowData row(List<HostColumn> fields, int row) {
        GenericRowData values = new GenericRowData(fields.size());
        for (int field = 0; field < fields.size(); field++) {
            values.setField(field, fields.get(field).get(row));
        }
        return values;
    }

    private Int128 int128(int row) {
        return new Int128(getLong(2 * row + 1), getLong(2 * row));
    }

    /** Returns a copy of a value of a STRING or BYTES column. */
    public byte[] bytes(int row) {
        byte[] bytes = new byte[offset(row + 1) - offset(row)];
        data.get(offset(row), bytes);
        return bytes;
    }

    private ArrayData array(int row) {
        HostColumn elements = children.get(0);
        // Flink's converters hand a generic array to users as it is, so its class must be exact.
        Class<?> elementClass = LogicalTypeUtils.toInternalConversionClass(elements.type);
        Object[] values = (Object[]) Array.newInstance(elementClass, offset(row + 1) - offset(row));
        Arrays.setAll(values, index -> elements.get(offset(row) + index));
        return new GenericArrayData(values);
    }

    private MapData map(int row) {
        List<HostColumn> keysAndValues = children.get(0).children;
        Map<@Nullable Object, @Nullable Object> entries = new HashMap<>();
        for (int entry = offset(row); entry < offset(row + 1); entry++) {
            entries.put(keysAndValues.get(0).get(entry), keysAndValues.get(1).get(entry));
        }
        return new GenericMapData(entries);
    }
}
