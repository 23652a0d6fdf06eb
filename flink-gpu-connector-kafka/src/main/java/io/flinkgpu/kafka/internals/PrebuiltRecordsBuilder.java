package io.flinkgpu.kafka.internals;

import io.flinkgpu.kafka.sink.encode.FramedRecordBatch;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.DefaultRecordBatch;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.MemoryRecordsBuilder;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * The {@link MemoryRecordsBuilder} of a {@code ProducerBatch} whose records are already encoded and
 * compressed. It writes the record batch's header and checksum once Kafka's sender has assigned the
 * producer id and the sequence number, and again if the sender changes them. Nothing can be
 * appended to it.
 */
@Internal
public final class PrebuiltRecordsBuilder extends MemoryRecordsBuilder {
    private final Compression compression;
    private final int records;
    private final long baseTimestamp;
    private final long maxTimestamp;
    private final int recordBytes;
    private final int size;
    private @Nullable MemoryRecords built;

    /**
     * Copies the records into the buffer, after room for the header.
     *
     * @param buffer from the producer's pool, with at least {@link #sizeOf} bytes
     */
    PrebuiltRecordsBuilder(ByteBuffer buffer, Compression compression, FramedRecordBatch batch) {
        super(
                buffer,
                RecordBatch.MAGIC_VALUE_V2,
                Compression.NONE,
                TimestampType.CREATE_TIME,
                0,
                RecordBatch.NO_TIMESTAMP,
                RecordBatch.NO_PRODUCER_ID,
                RecordBatch.NO_PRODUCER_EPOCH,
                RecordBatch.NO_SEQUENCE,
                false,
                false,
                RecordBatch.NO_PARTITION_LEADER_EPOCH,
                buffer.capacity());
        this.compression = compression;
        this.records = batch.records();
        this.baseTimestamp = batch.baseTimestamp();
        this.maxTimestamp = batch.maxTimestamp();
        this.recordBytes = batch.recordBytes();
        this.size = sizeOf(batch);
        buffer.position(DefaultRecordBatch.RECORD_BATCH_OVERHEAD);
        batch.pieces().forEach(piece -> buffer.put(piece.duplicate()));
        // From here on the builder is full, so the sender takes it at once.
        closeForRecordAppends();
    }

    /** Returns the size of the record batch as it is sent, with its header. */
    public static int sizeOf(FramedRecordBatch batch) {
        return DefaultRecordBatch.RECORD_BATCH_OVERHEAD + batch.sizeInBytes();
    }

    @Override
    public MemoryRecords build() {
        if (built == null) {
            ByteBuffer bytes = buffer().slice(0, size);
            DefaultRecordBatch.writeHeader(
                    bytes,
                    0,
                    records - 1,
                    size,
                    RecordBatch.MAGIC_VALUE_V2,
                    compression.type(),
                    TimestampType.CREATE_TIME,
                    baseTimestamp,
                    maxTimestamp,
                    producerId(),
                    producerEpoch(),
                    baseSequence(),
                    isTransactional(),
                    false,
                    false,
                    RecordBatch.NO_PARTITION_LEADER_EPOCH,
                    records);
            built = MemoryRecords.readableRecords(bytes.clear());
        }
        return built;
    }

    @Override
    public void close() {
        build();
    }

    @Override
    public boolean isClosed() {
        return built != null;
    }

    @Override
    public void reopenAndRewriteProducerState(
            long producerId, short producerEpoch, int baseSequence, boolean isTransactional) {
        super.reopenAndRewriteProducerState(
                producerId, producerEpoch, baseSequence, isTransactional);
        built = null;
    }

    @Override
    public Compression compression() {
        return compression;
    }

    @Override
    public int numRecords() {
        return records;
    }

    @Override
    public int estimatedSizeInBytes() {
        return size;
    }

    @Override
    public double compressionRatio() {
        return (double) (size - DefaultRecordBatch.RECORD_BATCH_OVERHEAD) / recordBytes;
    }
}
