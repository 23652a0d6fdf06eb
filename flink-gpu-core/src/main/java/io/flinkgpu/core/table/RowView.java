package io.flinkgpu.core.table;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.resource.Resource;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RawValueData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.types.RowKind;
import org.apache.flink.types.variant.Variant;
import org.jspecify.annotations.Nullable;

/**
 * A {@link RowData} that reads one row of host columns on demand, without copying it. Reading a
 * field fails once its {@link BackingColumns} is closed, since the memory may have been freed.
 */
@Internal
public final class RowView implements RowData {
    /** The columns that the views of one batch share. Closing this invalidates all those views. */
    public static final class BackingColumns implements Resource {
        private volatile @Nullable List<HostColumn> columns;

        public BackingColumns(List<HostColumn> columns) {
            this.columns = columns;
        }

        @Override
        public void close() {
            columns = null;
        }
    }

    private final BackingColumns source;
    private final int row;
    private RowKind kind;

    public RowView(BackingColumns source, int row, RowKind kind) {
        this.source = source;
        this.row = row;
        this.kind = kind;
    }

    @Override
    public int getArity() {
        return columns().size();
    }

    @Override
    public RowKind getRowKind() {
        return kind;
    }

    @Override
    public void setRowKind(RowKind other) {
        kind = other;
    }

    @Override
    public boolean isNullAt(int field) {
        return columns().get(field).isNull(row);
    }

    @Override
    public int getInt(int field) {
        return columns().get(field).getInt(row);
    }

    @Override
    public long getLong(int field) {
        return columns().get(field).getLong(row);
    }

    @Override
    public boolean getBoolean(int field) {
        return (Boolean) value(field);
    }

    @Override
    public byte getByte(int field) {
        return (Byte) value(field);
    }

    @Override
    public short getShort(int field) {
        return (Short) value(field);
    }

    @Override
    public float getFloat(int field) {
        return Float.intBitsToFloat(getInt(field));
    }

    @Override
    public double getDouble(int field) {
        return Double.longBitsToDouble(getLong(field));
    }

    @Override
    public StringData getString(int field) {
        return (StringData) value(field);
    }

    @Override
    public DecimalData getDecimal(int field, int precision, int scale) {
        return (DecimalData) value(field);
    }

    @Override
    public TimestampData getTimestamp(int field, int precision) {
        return (TimestampData) value(field);
    }

    @Override
    public byte[] getBinary(int field) {
        return (byte[]) value(field);
    }

    @Override
    public ArrayData getArray(int field) {
        return (ArrayData) value(field);
    }

    @Override
    public MapData getMap(int field) {
        return (MapData) value(field);
    }

    @Override
    public RowData getRow(int field, int fields) {
        return (RowData) value(field);
    }

    @Override
    public <T> RawValueData<T> getRawValue(int field) {
        throw new UnsupportedOperationException("flink-gpu does not support RAW columns.");
    }

    @Override
    public Variant getVariant(int field) {
        throw new UnsupportedOperationException("flink-gpu does not support VARIANT columns.");
    }

    private List<HostColumn> columns() {
        return requireNonNull(
                source.columns,
                "An operator has kept a row without copying it, although pipeline.object-reuse is"
                        + " on.");
    }

    private Object value(int field) {
        return requireNonNull(columns().get(field).get(row), "The field is NULL.");
    }

    @Override
    public String toString() {
        GenericRowData values = HostColumn.row(columns(), row);
        values.setRowKind(kind);
        return values.toString();
    }
}
