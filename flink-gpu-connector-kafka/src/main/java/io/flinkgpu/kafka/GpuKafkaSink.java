package io.flinkgpu.kafka;

import io.flinkgpu.operators.api.GpuSink;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.plan.Uids;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * Writes each row to a Kafka topic as JSON, through Flink's own {@link KafkaSink} and with its
 * guarantees. Give it to {@link GpuStream#sinkTo}.
 */
@PublicEvolving
public final class GpuKafkaSink implements GpuSink {
    private final Function<RowType, KafkaSink<RowData>> official;
    private final String topic;

    GpuKafkaSink(Function<RowType, KafkaSink<RowData>> official, String topic) {
        this.official = official;
        this.topic = topic;
    }

    public static GpuKafkaSinkBuilder builder() {
        return new GpuKafkaSinkBuilder();
    }

    @Internal
    @Override
    public DataStreamSink<?> consume(GpuStream stream) {
        if (stream.isUpdating()) {
            throw new ValidationException(
                    "The JSON sink for topic "
                            + topic
                            + " takes only inserts, but this stream has updates. Give"
                            + " keyBy(...).toUpsertStream() to a sink that takes those.");
        }
        KafkaSink<RowData> sink = official.apply(stream.schema());
        DataStream<RowData> rows = stream.toRowData();
        DataStreamSink<RowData> added = rows.sinkTo(sink).name("Kafka " + topic);
        // At another parallelism, a key's results could overtake one another.
        added.getTransformation()
                .setParallelism(
                        rows.getParallelism(), rows.getTransformation().isParallelismConfigured());
        return added.uid(Uids.unused(rows.getExecutionEnvironment(), "sink-" + topic));
    }
}
