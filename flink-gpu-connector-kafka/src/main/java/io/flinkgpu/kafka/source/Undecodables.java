package io.flinkgpu.kafka.source;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.format.BadMessageException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.OutputTag;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Takes undecodable messages out of a source's stream and into a side output, which a source itself
 * cannot have. They travel to it as tables that begin with a STRING, where any other begins with
 * its event time.
 */
@Internal
public final class Undecodables<T> extends AbstractStreamOperator<GpuTable>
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

    public Undecodables(OutputTag<T> tag, Factory<T> factory) {
        this.tag = tag;
        this.factory = factory;
    }

    /** A row for each message whose key or value was refused, in order. */
    static List<RowData> of(
            Batch batch, List<BadMessageException> keys, List<BadMessageException> values) {
        Map<Integer, String> causes = new TreeMap<>();
        values.forEach(bad -> causes.put(bad.index(), String.valueOf(bad.getMessage())));
        keys.forEach(bad -> causes.put(bad.index(), "The key cannot be read. " + bad.getMessage()));
        List<RowData> rows = new ArrayList<>();
        causes.forEach(
                (index, cause) -> {
                    TopicPartition partition = batch.partitionOf(index);
                    rows.add(
                            GenericRowData.of(
                                    StringData.fromString(partition.topic()),
                                    partition.partition(),
                                    batch.offset(index),
                                    batch.timestamp(index),
                                    requireNonNull(batch.keys).get(index),
                                    batch.values.get(index),
                                    StringData.fromString(cause)));
                });
        return rows;
    }

    static GpuTable toTable(List<RowData> rows) {
        return HostTable.of(SCHEMA, rows);
    }

    @Override
    public void open() throws Exception {
        super.open();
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
        if (Layout.of(element.getValue().schema().getTypeAt(0)) != Layout.VARIABLE) {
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
