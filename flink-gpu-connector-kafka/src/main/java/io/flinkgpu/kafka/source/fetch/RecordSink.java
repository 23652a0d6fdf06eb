package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.formats.message.Records;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.TopicPartition;

/** Takes fetched records. It may wait, which holds the fetch back. */
@Internal
public interface RecordSink {
    /** So many records are worth a call. */
    int ENOUGH = 8192;

    void accept(TopicPartition partition, Records records) throws InterruptedException;
}
