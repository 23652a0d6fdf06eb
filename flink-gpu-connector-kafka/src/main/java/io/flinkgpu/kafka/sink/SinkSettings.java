package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.kafka.sink.encode.PreparedSerializer;
import io.flinkgpu.kafka.sink.encode.RecordLayout;
import java.io.Serializable;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link TableSink} knows of the stock sink that it wraps.
 *
 * @param schema the columns of the sink's input, metadata included
 * @param key it is also the stock sink's serializer, as the value is
 * @param direct null if Kafka's producer takes each row
 * @param buffering null if the sink does not buffer upserts
 */
record SinkSettings(
        JobOptions options,
        RowType schema,
        RecordLayout layout,
        @Nullable PreparedSerializer key,
        PreparedSerializer value,
        @Nullable Direct direct,
        @Nullable Buffering buffering)
        implements Serializable {

    /**
     * @param fixedPartitioner the sink's {@code FlinkFixedPartitioner}, if it has one
     */
    record Direct(String topic, @Nullable Serializable fixedPartitioner) implements Serializable {}

    /** The options {@code sink.buffer-flush.*} of {@code upsert-kafka}. */
    record Buffering(int maxRows, long intervalMillis) implements Serializable {}
}
