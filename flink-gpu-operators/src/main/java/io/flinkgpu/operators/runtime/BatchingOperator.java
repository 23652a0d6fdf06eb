package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ScheduledFuture;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.eventtime.TimestampAssigner;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.ProcessingTimeService;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.jspecify.annotations.Nullable;

/**
 * Collects rows into tables. A watermark waits with the rows before it, so that it neither
 * overtakes them nor cuts batches small. No row waits across a checkpoint.
 */
@Internal
public final class BatchingOperator<T> extends GpuOperator<T, GpuTable> implements BoundedOneInput {
    private static final long serialVersionUID = 1L;

    private final RowType schema;
    private final DataStructureConverter<Object, Object> converter;

    private transient ColumnBuilder times;
    private transient ColumnBuilder rows;
    private transient @Nullable Watermark heldBack;
    private transient @Nullable ScheduledFuture<?> lingerTimer;

    /** The converter turns an element into a row of the schema. */
    public BatchingOperator(
            JobOptions options, RowType schema, DataStructureConverter<Object, Object> converter) {
        super(options);
        this.schema = schema;
        this.converter = converter;
    }

    @Override
    public void open() throws Exception {
        super.open();
        converter.open(getUserCodeClassloader());
        times = new ColumnBuilder(Exprs.BIGINT);
        rows = new ColumnBuilder(schema);
    }

    @Override
    public void processElement(StreamRecord<T> element) throws Exception {
        RowData row =
                (RowData)
                        converter.toInternal(
                                requireNonNull(
                                        element.getValue(),
                                        "A GpuStream cannot take a null element."));
        checkArgument(
                row.getRowKind() == RowKind.INSERT,
                "A GpuStream takes only inserted rows, but got one of kind %s.",
                row.getRowKind());
        checkArgument(
                row.getArity() == schema.getFieldCount(),
                "A row has %s fields, but the stream's type is %s.",
                row.getArity(),
                schema);
        rows.append(row);
        // Both a record without a timestamp and one from a source that has none give this value.
        long time = element.getTimestamp();
        times.append(time == TimestampAssigner.NO_TIMESTAMP ? null : time);
        if (rows.rows() >= limits().maxRows() || rows.sizeInBytes() >= limits().maxBytes()) {
            flush();
        } else if (lingerTimer == null) {
            ProcessingTimeService clock = getProcessingTimeService();
            lingerTimer =
                    clock.registerTimer(
                            clock.getCurrentProcessingTime() + limits().linger().toMillis(),
                            now -> flush());
        }
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
        heldBack = watermark;
        if (rows.rows() == 0) {
            flush();
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        flush();
        super.processWatermarkStatus(status);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
        flush();
    }

    @Override
    public void endInput() throws Exception {
        flush();
    }

    private void flush() throws Exception {
        if (lingerTimer != null) {
            lingerTimer.cancel(false);
            lingerTimer = null;
        }
        if (rows.rows() > 0) {
            List<HostColumn> columns = new ArrayList<>(List.of(times.build()));
            columns.addAll(rows.build().children());
            HostTable batch = HostTable.of(rows.rows(), columns);
            times = new ColumnBuilder(Exprs.BIGINT);
            rows = new ColumnBuilder(schema);
            try (GpuTable table = engine().load(batch)) {
                output.collect(new StreamRecord<>(table));
            }
        }
        if (heldBack != null) {
            super.processWatermark(heldBack);
            heldBack = null;
        }
    }
}
