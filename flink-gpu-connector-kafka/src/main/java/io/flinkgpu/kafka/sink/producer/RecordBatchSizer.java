package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.kafka.internals.PrebuiltRecordsBuilder;
import io.flinkgpu.kafka.sink.encode.FramedRecordBatch;
import org.apache.kafka.clients.producer.ProducerConfig;

/**
 * Decides how large the direct produce's record batches are. They are usually larger than the
 * producer's {@code batch.size}, but stay within the topic's limit if that is known.
 *
 * <p>If the limit is unknown or has been lowered, the broker may reject a record batch. Kafka's
 * sender then splits it and sends it again, but a later one could overtake it. So a record batch
 * that is larger than any that the broker has accepted is a <em>trial</em>: nothing more is sent
 * until the broker has answered. A rejection makes later record batches smaller.
 *
 * <p>Kafka's sender thread reports rejections, and the task thread makes all other calls.
 */
final class RecordBatchSizer {
    /** Half of the default of a topic's {@code max.message.bytes}. */
    private static final int USUAL_BYTES = 512 << 10;

    /** The default of {@code batch.size}. A topic is trusted to take that much. */
    private static final int SMALL_BYTES = 16 << 10;

    /** What Kafka's producer adds to a record's size for its checks, and a codec's framing. */
    private static final int OVERHEAD_BYTES = 256;

    private final int maxRecordBytes;
    private final int smallBytes;
    private int wantedBytes;

    // The largest sizes that the broker has accepted, as sent and before compression. Both count,
    // since a topic may store another codec than the producer's, and its limit applies to that too.
    private int acceptedBytes;
    private int acceptedRecordBytes;

    private boolean refused;

    RecordBatchSizer(ProducerConfig config) {
        maxRecordBytes =
                recordBytesWithin(
                        (int)
                                Math.min(
                                        config.getInt(ProducerConfig.MAX_REQUEST_SIZE_CONFIG),
                                        config.getLong(ProducerConfig.BUFFER_MEMORY_CONFIG)));
        int configured = config.getInt(ProducerConfig.BATCH_SIZE_CONFIG);
        // With acks=0, a record batch that is too large for the topic would be lost without an
        // error.
        boolean hasAcks = !config.getString(ProducerConfig.ACKS_CONFIG).equals("0");
        wantedBytes =
                Math.min(
                        maxRecordBytes,
                        hasAcks ? Math.max(USUAL_BYTES, configured) : configured - OVERHEAD_BYTES);
        smallBytes = Math.min(configured, SMALL_BYTES);
        acceptedBytes = smallBytes;
        acceptedRecordBytes = smallBytes;
    }

    /** Returns the bytes of records that fit a limit, even if compression makes them larger. */
    private static int recordBytesWithin(int limit) {
        return limit - limit / 16 - OVERHEAD_BYTES;
    }

    /** Returns the size up to which Kafka's producer is sure to accept a record. */
    int maxRecordBytes() {
        return maxRecordBytes;
    }

    /**
     * Returns the most bytes of records, before compression, that the next record batches should
     * have.
     */
    synchronized int batchBytes() {
        return wantedBytes;
    }

    /** Notes that the topic accepts record batches of up to this size. */
    synchronized void setTopicLimit(int limit) {
        wantedBytes = Math.min(wantedBytes, recordBytesWithin(limit));
        acceptedBytes = limit;
        acceptedRecordBytes = limit;
    }

    /**
     * Returns whether the broker must answer for this record batch before the next is sent. Call it
     * just before sending, since it also forgets any earlier rejection.
     */
    synchronized boolean needsTrial(FramedRecordBatch batch) {
        refused = false;
        return PrebuiltRecordsBuilder.sizeOf(batch) > acceptedBytes
                || batch.recordBytes() > acceptedRecordBytes;
    }

    /**
     * Notes that the broker has answered for a trial, whose size is safe unless it was rejected.
     */
    synchronized void trialAnswered(FramedRecordBatch batch) {
        if (!refused) {
            acceptedBytes = Math.max(acceptedBytes, PrebuiltRecordsBuilder.sizeOf(batch));
            acceptedRecordBytes = Math.max(acceptedRecordBytes, batch.recordBytes());
        }
    }

    /** Notes that a record batch with {@code recordBytes} of records was rejected as too large. */
    synchronized void refused(int recordBytes) {
        refused = true;
        wantedBytes = Math.min(wantedBytes, Math.max(smallBytes - OVERHEAD_BYTES, recordBytes / 2));
        acceptedBytes = smallBytes;
        acceptedRecordBytes = smallBytes;
    }
}
