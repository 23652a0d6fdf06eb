package io.flinkgpu.core.table;

import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * A table in host memory that Java can read. It is normally on the heap, as after deserialization,
 * and the garbage collector frees it. One from {@link GpuTable#viewOnHost} may be a view of native
 * memory. Retaining and closing it do nothing.
 */
@Internal
public final class HostTable extends GpuTable {
    private final List<HostColumn> columns;

    public HostTable(RowType schema, int rowCount, List<HostColumn> columns) {
        super(schema, rowCount);
        this.columns = columns;
    }

    public static HostTable of(HostColumn column) {
        return new HostTable(RowType.of(column.type()), column.rows(), List.of(column));
    }

    /** Returns a table of these columns, with generated column names. */
    public static HostTable of(int rowCount, List<HostColumn> columns) {
        return new HostTable(
                Schemas.of(columns.stream().map(HostColumn::type).toList()), rowCount, columns);
    }

    public static HostTable of(RowType schema, List<? extends RowData> rows) {
        ColumnBuilder builder = new ColumnBuilder(schema);
        rows.forEach(builder::append);
        return ofFields(builder.build());
    }

    /** Returns a table of one row in which every column is NULL. */
    public static HostTable nulls(RowType schema) {
        return of(schema, List.of(new GenericRowData(schema.getFieldCount())));
    }

    /** Returns the table whose columns are the fields of a ROW column. */
    public static HostTable ofFields(HostColumn rows) {
        return new HostTable((RowType) rows.type(), rows.rows(), rows.children());
    }

    /** Copies the rows of one or more tables with equal column types into one table, in order. */
    public static HostTable concatenate(List<HostTable> tables) {
        ColumnBuilder builder = new ColumnBuilder(tables.get(0).schema());
        tables.forEach(table -> builder.appendRange(table.asColumn(), 0, table.rowCount()));
        return ofFields(builder.build());
    }

    /** Returns the columns of one or more tables with equal row counts, side by side. */
    public static HostTable zip(List<HostTable> tables) {
        return of(
                tables.get(0).rowCount(),
                tables.stream().flatMap(table -> table.columns.stream()).toList());
    }

    public List<HostColumn> columns() {
        return columns;
    }

    public HostColumn column(int index) {
        return columns.get(index);
    }

    /** Returns the column or nested field at a path of field indexes. */
    public HostColumn columnAt(List<Integer> path) {
        HostColumn column = columns.get(path.get(0));
        for (int depth = 1; depth < path.size(); depth++) {
            column = column.children().get(path.get(depth));
        }
        return column;
    }

    public HostTable select(List<List<Integer>> paths) {
        return new HostTable(
                Schemas.select(schema(), paths),
                rowCount(),
                paths.stream().map(this::columnAt).toList());
    }

    /** Returns the elements of this table's one ARRAY column, or the entries of its MAP column. */
    public HostTable elements() {
        return of(column(0).children().get(0));
    }

    /**
     * Returns this table's one ARRAY or MAP column with its {@link #elements} replaced by equally
     * many others. The new column has the given type.
     */
    public HostTable withElements(HostTable elements, LogicalType type) {
        HostColumn lists = column(0);
        return of(
                new HostColumn(
                        type,
                        rowCount(),
                        lists.nullCount(),
                        lists.validity(),
                        lists.offsets(),
                        HostColumn.EMPTY_BUFFER,
                        elements.columns));
    }

    /** Returns the table as one ROW column, without copying. */
    public HostColumn asColumn() {
        return new HostColumn(
                schema(),
                rowCount(),
                0,
                HostColumn.EMPTY_BUFFER,
                HostColumn.EMPTY_BUFFER,
                HostColumn.EMPTY_BUFFER,
                columns);
    }

    public GenericRowData row(int index) {
        return HostColumn.row(columns, index);
    }

    /** Returns a copy of the rows from {@code from} up to {@code to}. */
    public HostTable slice(int from, int to) {
        ColumnBuilder builder = new ColumnBuilder(schema());
        builder.appendRange(asColumn(), from, to);
        return ofFields(builder.build());
    }

    /**
     * Returns the rows from {@code from} up to {@code to}, which share this table's data buffers.
     */
    public HostTable view(int from, int to) {
        return ofFields(asColumn().view(from, to));
    }

    /** Returns a copy of the rows at these indexes. */
    public HostTable gather(int[] indexes) {
        HostColumn all = asColumn();
        ColumnBuilder builder = new ColumnBuilder(schema());
        for (int start = 0, end = 1; start < indexes.length; start = end++) {
            while (end < indexes.length && indexes[end] == indexes[end - 1] + 1) {
                end++;
            }
            builder.appendRange(all, indexes[start], indexes[end - 1] + 1);
        }
        return ofFields(builder.build());
    }

    /** Returns a copy of the rows whose bits are set, or this table itself if all are set. */
    public HostTable filter(BitSet wanted) {
        return wanted.cardinality() == rowCount() ? this : gather(Indexes.of(wanted));
    }

    /**
     * Splits the table into consecutive views, each of at most {@code maxBytes} or of a single row.
     */
    public List<HostTable> split(long maxBytes) {
        if (rowCount() <= 1 || sizeInBytes() <= maxBytes) {
            return List.of(this);
        }
        int middle = rowCount() / 2;
        return Stream.of(view(0, middle), view(middle, rowCount()))
                .flatMap(half -> half.split(maxBytes).stream())
                .toList();
    }

    @Override
    public long sizeInBytes() {
        return asColumn().sizeInBytes();
    }

    @Override
    public HostTable retain() {
        return this;
    }

    @Override
    public HostTable toHost() {
        return this;
    }

    @Override
    public void close() {}
}
