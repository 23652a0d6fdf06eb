package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.formats.message.FetchedRecords;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.TopicPartition;

/** Receives fetched records on the fetcher thread. It may block, which holds the fetch back. */
@Internal
public interface RecordsHandler {
    /**
     * About how many records to collect for one call, so that the cost of a call does not matter.
     */
    int RECORDS_PER_CALL = 8192;

    /**
     * Takes one or more records of a partition. The caller reuses {@code records} after the call.
     */
    void accept(TopicPartition partition, FetchedRecords records) throws InterruptedException;
}
