package io.flinkgpu.core.table;

import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/** A table on the heap, as it comes off the wire. The garbage collector frees it. */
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

    /** A table whose columns are known by position alone. */
    public static HostTable of(int rowCount, List<HostColumn> columns) {
        return new HostTable(
                Schemas.of(columns.stream().map(HostColumn::type).toList()), rowCount, columns);
    }

    public static HostTable of(RowType schema, List<? extends RowData> rows) {
        ColumnBuilder builder = new ColumnBuilder(schema);
        rows.forEach(builder::append);
        return ofFields(builder.build());
    }

    /** One row of NULLs. */
    public static HostTable nulls(RowType schema) {
        return of(schema, List.of(new GenericRowData(schema.getFieldCount())));
    }

    /** The table whose columns are the fields of a ROW column. */
    public static HostTable ofFields(HostColumn rows) {
        return new HostTable((RowType) rows.type(), rows.rows(), rows.children());
    }

    /** The rows of one or more tables with the same column types, in order. */
    public static HostTable concatenate(List<HostTable> tables) {
        ColumnBuilder builder = new ColumnBuilder(tables.get(0).schema());
        tables.forEach(table -> builder.appendRange(table.asColumn(), 0, table.rowCount()));
        return ofFields(builder.build());
    }

    /** The columns of one or more tables with equally many rows, side by side. */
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

    /** The column or nested field at a path of field indexes. */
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

    /** As {@code Engine.elements}. */
    public HostTable elements() {
        return of(column(0).children().get(0));
    }

    /** As {@code Engine.withElements}. */
    public HostTable withElements(HostTable elements, LogicalType type) {
        HostColumn lists = column(0);
        return of(
                new HostColumn(
                        type,
                        rowCount(),
                        lists.nullCount(),
                        lists.validity(),
                        lists.offsets(),
                        HostColumn.NONE,
                        elements.columns));
    }

    /** The table as one ROW column. */
    public HostColumn asColumn() {
        return new HostColumn(
                schema(),
                rowCount(),
                0,
                HostColumn.NONE,
                HostColumn.NONE,
                HostColumn.NONE,
                columns);
    }

    public GenericRowData row(int index) {
        return HostColumn.row(columns, index);
    }

    /** A copy of the rows from {@code from} up to {@code to}. */
    public HostTable slice(int from, int to) {
        ColumnBuilder builder = new ColumnBuilder(schema());
        builder.appendRange(asColumn(), from, to);
        return ofFields(builder.build());
    }

    /** The same rows, which keep using this table's memory. */
    public HostTable view(int from, int to) {
        return ofFields(asColumn().view(from, to));
    }

    /** A copy of the rows at these indexes. */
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

    /** The wanted rows in order, which are copied unless they are all. */
    public HostTable only(BitSet wanted) {
        return wanted.cardinality() == rowCount() ? this : gather(Indexes.of(wanted));
    }

    /** All rows in order, as views of at most {@code maxBytes} or of one row. */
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
