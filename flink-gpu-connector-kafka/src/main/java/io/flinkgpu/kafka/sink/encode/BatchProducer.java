package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.kernel.Codec;
import java.io.IOException;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/** Takes ready-made record batches for one topic. Only the sink writer's thread calls it. */
@Internal
public interface BatchProducer {
    /** How the device may compress. The producer itself compresses a batch that it has not. */
    Optional<Codec> codec();

    /** How many bytes of records, before compression, the next batches should have at most. */
    int batchBytes();

    /** The size of a record that the producer is sure to take. */
    int maxRecordBytes();

    /** How the next so many rows find their partitions. It may wait for the topic's metadata. */
    Routing route(int rows);

    /** Copies the batch into the producer's memory, and waits while that is full. */
    void send(FramedBatch batch) throws IOException, InterruptedException;

    /** Waits until the brokers have answered for every batch. */
    void flush();
}
