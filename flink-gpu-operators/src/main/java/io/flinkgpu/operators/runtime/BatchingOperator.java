package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.eventtime.TimestampAssigner;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.runtime.typeutils.TypeCheckUtils;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.TinyIntType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.types.RowKind;

/**
 * Collects a DataStream's elements into batches on the heap, and emits each batch as a table that
 * it has loaded into the engine. The table has the element's timestamp, the schema's columns and,
 * if the stream is updating, the row kind.
 *
 * <p>A batch ends when it is full, and in the cases that {@link BufferingOperator} lists. The
 * operator runs on the task's thread, and closes each table once it has emitted it.
 */
@Internal
public final class BatchingOperator<T> extends BufferingOperator<T> {

    private static final long serialVersionUID = 1L;

    /** Finds the event time by which downstream operators decide whether a row is late. */
    public interface EventTime extends Serializable {
        /** Uses the record's timestamp, which is {@link KeyedPiece#UNKNOWN_TIME} if it has none. */
        EventTime TIMESTAMP = (element, row) -> element.getTimestamp();

        /** Returns the row's event time in milliseconds, or {@link KeyedPiece#UNKNOWN_TIME}. */
        long of(StreamRecord<?> element, RowData row);

        /**
         * Uses the rowtime attribute of SQL rows. The time is unknown unless the type has exactly
         * one such attribute.
         */
        static EventTime ofAttribute(RowType type) {
            int[] attributes =
                    IntStream.range(0, type.getFieldCount())
                            .filter(field -> TypeCheckUtils.isRowTime(type.getTypeAt(field)))
                            .toArray();
            if (attributes.length != 1) {
                return (element, row) -> KeyedPiece.UNKNOWN_TIME;
            }
            int column = attributes[0];
            int precision = LogicalTypeChecks.getPrecision(type.getTypeAt(column));
            return (element, row) ->
                    row.isNullAt(column)
                            ? KeyedPiece.UNKNOWN_TIME
                            : row.getTimestamp(column, precision).getMillisecond();
        }
    }

    private final RowType schema;
    private final DataStructureConverter<Object, Object> converter;

    private final boolean updating;
    private final EventTime eventTime;
    private transient ColumnBuilder times;
    private transient ColumnBuilder kinds;
    private transient ColumnBuilder rows;

    /**
     * Creates the operator.
     *
     * @param converter turns an element into a row of the schema
     * @param updating whether rows may have another kind than INSERT. The tables then have the row
     *     kind as their last column.
     */
    public BatchingOperator(
            JobOptions options,
            RowType schema,
            DataStructureConverter<Object, Object> converter,
            boolean updating,
            EventTime eventTime) {
        super(options);
        this.eventTime = eventTime;
        this.updating = updating;
        this.schema = schema;
        this.converter = converter;
    }

    @Override
    public void open() throws Exception {
        super.open();
        converter.open(getUserCodeClassloader());
        startBatch();
    }

    private void startBatch() {
        kinds = new ColumnBuilder(new TinyIntType());
        times = new ColumnBuilder(Exprs.BIGINT);
        rows = new ColumnBuilder(schema);
    }

    @Override
    public void processElement(StreamRecord<T> element) throws Exception {
        // Skip the stage timing of the base class, which costs too much for a single row. The time
        // counts towards reading the input.
        receive(element);
    }

    @Override
    protected void receive(StreamRecord<T> element) throws Exception {
        RowData row =
                (RowData)
                        converter.toInternal(
                                requireNonNull(
                                        element.getValue(),
                                        "A GpuStream cannot take a null element."));
        check(row);
        if (holdsWatermark()) {
            beforeRow(eventTime.of(element, row));
        }
        rows.append(row);
        if (updating) {
            kinds.append(row.getRowKind().toByteValue());
        }
        // NO_TIMESTAMP is the value both of a record without a timestamp and of one whose source
        // assigns none.
        long time = element.getTimestamp();
        times.append(time == TimestampAssigner.NO_TIMESTAMP ? null : time);
        onRowsBuffered(rows.rows() >= sizer().rows() || rows.sizeInBytes() >= limits().maxBytes());
    }

    /**
     * Refuses a row of a wrong kind or arity. It does not use {@code checkArgument}, whose varargs
     * would allocate an array for each row.
     */
    private void check(RowData row) {
        if (!updating && row.getRowKind() != RowKind.INSERT) {
            throw new IllegalArgumentException(
                    "A GpuStream takes only inserted rows, but got one of kind "
                            + row.getRowKind()
                            + ". Use fromChangelogStream.");
        } else if (row.getArity() != schema.getFieldCount()) {
            throw new IllegalArgumentException(
                    String.format(
                            "A row has %s fields, but the stream's type is %s.",
                            row.getArity(), schema));
        }
    }

    @Override
    protected void processBatch() {
        List<HostColumn> columns = new ArrayList<>(List.of(times.build()));
        columns.addAll(rows.build().children());
        if (updating) {
            columns.add(kinds.build());
        }
        HostTable batch = HostTable.of(rows.rows(), columns);
        startBatch();
        sizer().begin(batch.rowCount());
        try (GpuTable table = engine().load(batch)) {
            output.collect(new StreamRecord<>(table));
        }
    }
}
