package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.kernel.Codec;
import java.io.IOException;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * Sends finished record batches to one topic, and says how they must be made. It separates this
 * package from Kafka's classes. Only the sink's task thread calls it.
 */
@Internal
public interface RecordBatchProducer {
    /**
     * Returns the codec with which the device may compress, if any. The producer itself compresses
     * a record batch that should be compressed and is not.
     */
    Optional<Codec> codec();

    /**
     * Returns the most bytes of records, before compression, that the next record batches should
     * have.
     */
    int batchBytes();

    /** Returns the size up to which Kafka's producer is sure to accept a record. */
    int maxRecordBytes();

    /**
     * Returns how the next {@code rows} rows are partitioned. It may wait for the topic's metadata.
     */
    PartitionRouting route(int rows);

    /**
     * Copies a record batch into the producer's memory for sending, and waits while that is full.
     */
    void send(FramedRecordBatch batch) throws IOException, InterruptedException;

    /** Waits until the brokers have answered for every record batch. */
    void flush();
}
