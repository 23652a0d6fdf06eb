package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.kafka.sink.encode.PreparedSerializer;
import io.flinkgpu.kafka.sink.encode.RecordLayout;
import java.io.Serializable;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a {@link TableSink}, which are read from the stock sink that it wraps.
 *
 * @param schema the columns of the sink's input, including metadata columns
 * @param key the key's serializer, which the stock sink holds too; null if there is no key
 * @param value the value's serializer, which the stock sink holds too
 * @param direct null if the direct produce is not used, so that Kafka's producer takes each row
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
     * The settings of the direct produce.
     *
     * @param fixedPartitioner the sink's {@code FlinkFixedPartitioner}, if it has one
     */
    record Direct(String topic, @Nullable Serializable fixedPartitioner) implements Serializable {}

    /** The options {@code sink.buffer-flush.*} of {@code upsert-kafka}. */
    record Buffering(int maxRows, long intervalMillis) implements Serializable {}
}
