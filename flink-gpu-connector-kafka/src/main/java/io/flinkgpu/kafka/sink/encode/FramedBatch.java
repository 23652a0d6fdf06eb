package io.flinkgpu.kafka.sink.encode;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * The records of one batch in Kafka's format, without the batch's header.
 *
 * @param recordBytes the size of the records before compression
 * @param isCompressed whether the device has compressed them, as {@link BatchProducer#codec} says
 * @param pieces the bytes in order, which are borrowed
 */
@Internal
public record FramedBatch(
        int partition,
        int records,
        long baseTimestamp,
        long maxTimestamp,
        int recordBytes,
        boolean isCompressed,
        List<ByteBuffer> pieces) {
    /** The producer chooses the partition. */
    public static final int ANY_PARTITION = -1;

    public int sizeInBytes() {
        return pieces.stream().mapToInt(ByteBuffer::remaining).sum();
    }
}
