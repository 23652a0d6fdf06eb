package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.profile.StageClock;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.RowView;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.jspecify.annotations.Nullable;

/** Emits each row of a table as an element. */
@Internal
public final class UnbatchingOperator<T> extends AbstractStreamOperator<T>
        implements OneInputStreamOperator<GpuTable, T> {
    private static final long serialVersionUID = 1L;

    private final RowType schema;
    private final Class<T> elements;
    private final boolean timed;
    private final boolean updating;
    private transient ObjectReaders.Reader reader;
    private transient RowCounts counts;
    private transient StageClock stages;
    private @Nullable RowMaker maker;

    /**
     * @param timed whether an event time, which becomes the timestamp, follows the schema's columns
     * @param updating whether a row kind comes last
     */
    public UnbatchingOperator(RowType schema, Class<T> elements, boolean timed, boolean updating) {
        this.schema = schema;
        this.elements = elements;
        this.timed = timed;
        this.updating = updating;
        // A class that does not fit fails now, while the job is built.
        this.reader = ObjectReaders.of(schema, elements);
    }

    public RowType schema() {
        return schema;
    }

    /** While the job is built. No operator that follows may keep a row. */
    public void makeRowsWith(RowMaker maker) {
        this.maker = maker;
    }

    @Override
    public void open() throws Exception {
        super.open();
        counts = RowCounts.of(this);
        stages = StageClock.of(this);
        stages.lead(getContainingTask().getEnvironment());
        if (maker != null) {
            maker.open(getContainingTask().getEnvironment(), getMetricGroup());
        }
        reader = ObjectReaders.of(schema, elements);
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) throws ReflectiveOperationException {
        counts.received(element.getValue());
        try (Resource stage = stages.enter(Stage.WRITE);
                Scope scope = new Scope()) {
            RowMaker.Rows view = maker == null ? RowView::new : maker.of(element.getValue(), scope);
            emit(element.getValue().lend(scope), view, scope);
        }
    }

    private void emit(HostTable table, RowMaker.Rows view, Scope scope)
            throws ReflectiveOperationException {
        int width = schema.getFieldCount();
        HostTable rows = HostTable.of(table.rowCount(), table.columns().subList(0, width));
        RowView.Source source = scope.own(new RowView.Source(rows.columns()));
        // With object reuse, whoever keeps a row copies it, so a view of the table serves.
        boolean views =
                maker != null
                        || (elements == RowData.class
                                && getExecutionConfig().isObjectReuseEnabled());
        StreamTask<?, ?> task = getContainingTask();
        for (int index = 0; index < rows.rowCount(); index++) {
            // What is chained behind may take any time for a row.
            if (task.isCanceled()) {
                throw new CancelTaskException();
            }
            RowKind kind =
                    updating
                            ? RowKind.fromByteValue(
                                    table.column(width + (timed ? 1 : 0)).data().get(index))
                            : RowKind.INSERT;
            RowData row = views ? view.create(source, index, kind) : rows.row(index);
            row.setRowKind(kind);
            T value = elements.cast(views ? row : reader.read(row));
            output.collect(
                    timed && !table.column(width).isNull(index)
                            ? new StreamRecord<>(value, table.column(width).getLong(index))
                            : new StreamRecord<>(value));
        }
    }
}
