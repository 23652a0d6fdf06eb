package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.types.logical.RowType;

/** Emits each row of a table as an element, with its event time as the timestamp. */
@Internal
public final class UnbatchingOperator<T> extends AbstractStreamOperator<T>
        implements OneInputStreamOperator<GpuTable, T> {
    private static final long serialVersionUID = 1L;

    private final RowType schema;
    private final Class<T> elements;

    private transient ObjectReaders.Reader reader;

    /** The schema is that of the columns after the event time. */
    public UnbatchingOperator(RowType schema, Class<T> elements) {
        this.schema = schema;
        this.elements = elements;
        // A class that does not fit fails now, while the job is built.
        this.reader = ObjectReaders.of(schema, elements);
    }

    @Override
    public void open() throws Exception {
        super.open();
        reader = ObjectReaders.of(schema, elements);
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) throws ReflectiveOperationException {
        HostTable table = element.getValue().toHost();
        HostColumn times = table.column(0);
        HostTable rows =
                HostTable.of(table.rowCount(), table.columns().subList(1, table.columns().size()));
        for (int row = 0; row < rows.rowCount(); row++) {
            T value = elements.cast(reader.read(rows.row(row)));
            output.collect(
                    times.isNull(row)
                            ? new StreamRecord<>(value)
                            : new StreamRecord<>(value, times.getLong(row)));
        }
    }
}
