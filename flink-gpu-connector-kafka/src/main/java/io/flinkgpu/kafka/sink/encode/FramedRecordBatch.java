package io.flinkgpu.kafka.sink.encode;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * One record batch in Kafka's format, on the host and still without its header.
 *
 * @param partition its partition, or {@link #ANY_PARTITION}
 * @param records the number of records
 * @param recordBytes the size of the records before compression
 * @param isCompressed whether the records are already compressed with the producer's codec
 * @param pieces the bytes in order, in buffers that are only borrowed
 */
@Internal
public record FramedRecordBatch(
        int partition,
        int records,
        long baseTimestamp,
        long maxTimestamp,
        int recordBytes,
        boolean isCompressed,
        List<ByteBuffer> pieces) {
    /** Leaves the choice of the partition to the {@link RecordBatchProducer}. */
    public static final int ANY_PARTITION = -1;

    public int sizeInBytes() {
        return pieces.stream().mapToInt(ByteBuffer::remaining).sum();
    }
}
