package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.profile.StageClock;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.RowView;
import java.util.List;
import java.util.stream.IntStream;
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

/** Emits each row of a table as an element; or, for a sink that takes tables, the table itself. */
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
    private transient @Nullable Engine engine;
    private transient @Nullable TableOutput tables;

    /** Null while it emits rows. */
    private @Nullable JobOptions keepingTables;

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

    /**
     * Makes it emit tables of the schema's columns, and then the row kind if they have updates.
     * Call it while the job is built, and change the output type to match.
     */
    public void keepTables(JobOptions options) {
        keepingTables = options;
    }

    @Override
    public void open() throws Exception {
        super.open();
        counts = RowCounts.of(this);
        stages = StageClock.of(this);
        stages.lead(getContainingTask().getEnvironment());
        if (keepingTables != null) {
            engine =
                    TaskRuntime.open(
                                    keepingTables,
                                    getContainingTask().getEnvironment(),
                                    getMetricGroup())
                            .engine();
            tables = new TableOutput(this, counts, this::collectTable);
        }
        reader = ObjectReaders.of(schema, elements);
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) throws ReflectiveOperationException {
        counts.received(element.getValue());
        try (Resource stage = stages.enter(Stage.WRITE);
                Scope scope = new Scope()) {
            if (tables != null) {
                tables.emit(withoutTime(element.getValue(), scope));
            } else {
                emit(element.getValue().lend(scope), scope);
            }
        }
    }

    private GpuTable withoutTime(GpuTable table, Scope scope) {
        if (!timed) {
            return table;
        }
        List<List<Integer>> kept =
                IntStream.range(0, table.schema().getFieldCount())
                        .filter(column -> column != schema.getFieldCount())
                        .mapToObj(List::of)
                        .toList();
        return scope.own(requireNonNull(engine).select(table, kept));
    }

    @SuppressWarnings("unchecked") // The caller of keepTables has changed the output type.
    private void collectTable(GpuTable table) {
        output.collect(new StreamRecord<>((T) table));
    }

    private void emit(HostTable table, Scope scope) throws ReflectiveOperationException {
        int width = schema.getFieldCount();
        HostTable rows = HostTable.of(table.rowCount(), table.columns().subList(0, width));
        RowView.Source source = scope.own(new RowView.Source(rows.columns()));
        // With object reuse, whoever keeps a row copies it, so a view of the table serves.
        boolean views = elements == RowData.class && getExecutionConfig().isObjectReuseEnabled();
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
            RowData row = views ? new RowView(source, index, kind) : rows.row(index);
            row.setRowKind(kind);
            T value = elements.cast(views ? row : reader.read(row));
            output.collect(
                    timed && !table.column(width).isNull(index)
                            ? new StreamRecord<>(value, table.column(width).getLong(index))
                            : new StreamRecord<>(value));
        }
    }
}
