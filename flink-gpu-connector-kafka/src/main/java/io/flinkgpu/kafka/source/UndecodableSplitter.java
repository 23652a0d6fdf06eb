package io.flinkgpu.kafka.source;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.runtime.RowCountMetrics;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.OutputTag;
import org.jspecify.annotations.Nullable;

/**
 * The operator that moves undecodable messages from a source's stream to a side output, since a
 * Flink source cannot have one itself. All other tables pass through.
 *
 * <p>The reader emits those messages as tables of their own. Such a table is recognized by its
 * first column, which is a STRING, whereas every other table begins with its event time.
 */
@Internal
public final class UndecodableSplitter<T> extends AbstractStreamOperator<GpuTable>
        implements OneInputStreamOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    private static final RowType SCHEMA =
            Schemas.parse(
                    "topic STRING, part INT, place BIGINT, stamp BIGINT, k BYTES, v BYTES, cause"
                            + " STRING");

    /** Makes the side output's element. */
    public interface Factory<T> extends Serializable {
        T create(
                String topic,
                int partition,
                long offset,
                long timestamp,
                byte @Nullable [] key,
                byte @Nullable [] value,
                String cause);
    }

    private final OutputTag<T> tag;
    private final Factory<T> factory;
    private transient RowCountMetrics counts;

    public UndecodableSplitter(OutputTag<T> tag, Factory<T> factory) {
        this.tag = tag;
        this.factory = factory;
    }

    /**
     * Returns a heap table of undecodable messages. Each row has the arguments of {@link
     * Factory#create}.
     */
    public static GpuTable toTable(List<RowData> rows) {
        return HostTable.of(SCHEMA, rows);
    }

    @Override
    public void open() throws Exception {
        super.open();
        counts = RowCountMetrics.of(this);
        if (getOperatorConfig().getTypeSerializerSideOut(tag, getUserCodeClassloader()) == null) {
            throw new SuppressRestartsException(
                    new IllegalStateException(
                            "Nothing reads the side output '"
                                    + tag.getId()
                                    + "', so undecodable messages would be lost. Call getSideOutput"
                                    + " on the source's GpuStream, and give the result to a"
                                    + " sink."));
        }
    }

    @Override
    public void processElement(StreamRecord<GpuTable> element) {
        counts.received(element.getValue());
        if (Layout.of(element.getValue().schema().getTypeAt(0)) != Layout.VARIABLE) {
            counts.emitted(element.getValue());
            output.collect(element);
            return;
        }
        HostTable table = element.getValue().toHost();
        for (int index = 0; index < table.rowCount(); index++) {
            RowData row = table.row(index);
            T message =
                    factory.create(
                            row.getString(0).toString(),
                            row.getInt(1),
                            row.getLong(2),
                            row.getLong(3),
                            row.getBinary(4),
                            row.getBinary(5),
                            row.getString(6).toString());
            output.collect(tag, new StreamRecord<>(message, row.getLong(3)));
        }
    }
}
