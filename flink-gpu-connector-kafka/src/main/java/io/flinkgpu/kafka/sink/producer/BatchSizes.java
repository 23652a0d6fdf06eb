package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.kafka.internals.ReadyBatch;
import io.flinkgpu.kafka.sink.encode.FramedBatch;
import org.apache.kafka.clients.producer.ProducerConfig;

/**
 * Decides how large ready-made batches are. They are larger than the producer's {@code batch.size},
 * but stay within the topic's limit where that is known.
 *
 * <p>Where it is unknown or has been lowered, the broker may refuse a batch. Kafka's sender then
 * splits that and sends it again, but a later batch could overtake it. So a batch that is larger
 * than any which the broker has taken is sent alone, and a refusal makes later batches smaller.
 *
 * <p>The sender's thread reports refusals, and the task's thread does all else.
 */
final class BatchSizes {
    /** Half of what a topic takes by default. */
    private static final int USUAL_BYTES = 512 << 10;

    /** The default of {@code batch.size}. A topic is trusted to take that much. */
    private static final int SMALL_BYTES = 16 << 10;

    /** What Kafka's producer adds to a record's size for its checks, and a codec's framing. */
    private static final int OVERHEAD_BYTES = 256;

    private final int maxRecordBytes;
    private final int smallBytes;
    private int wantedBytes;

    // The largest sizes that the broker has taken. Both count, since a topic may store another
    // codec than the producer's, and the limit holds for that too.
    private int acceptedBytes;
    private int acceptedRecordBytes;

    private boolean refused;

    BatchSizes(ProducerConfig config) {
        maxRecordBytes =
                recordBytesWithin(
                        (int)
                                Math.min(
                                        config.getInt(ProducerConfig.MAX_REQUEST_SIZE_CONFIG),
                                        config.getLong(ProducerConfig.BUFFER_MEMORY_CONFIG)));
        int configured = config.getInt(ProducerConfig.BATCH_SIZE_CONFIG);
        // Without answers, a batch that is too large for the topic would be lost in silence.
        boolean answered = !config.getString(ProducerConfig.ACKS_CONFIG).equals("0");
        wantedBytes =
                Math.min(
                        maxRecordBytes,
                        answered ? Math.max(USUAL_BYTES, configured) : configured - OVERHEAD_BYTES);
        smallBytes = Math.min(configured, SMALL_BYTES);
        acceptedBytes = smallBytes;
        acceptedRecordBytes = smallBytes;
    }

    /** With room for bytes that compression makes larger. */
    private static int recordBytesWithin(int limit) {
        return limit - limit / 16 - OVERHEAD_BYTES;
    }

    /** The size of a record that the producer is sure to take. */
    int maxRecordBytes() {
        return maxRecordBytes;
    }

    /** How many bytes of records, before compression, the next batches should have at most. */
    synchronized int batchBytes() {
        return wantedBytes;
    }

    /** Notes that the topic takes batches of up to this size. */
    synchronized void fit(int limit) {
        wantedBytes = Math.min(wantedBytes, recordBytesWithin(limit));
        acceptedBytes = limit;
        acceptedRecordBytes = limit;
    }

    /** Whether the broker must answer for this batch before the next is sent. Ask just before. */
    synchronized boolean needsTrial(FramedBatch batch) {
        refused = false;
        return ReadyBatch.sizeOf(batch) > acceptedBytes
                || batch.recordBytes() > acceptedRecordBytes;
    }

    /** Notes that the broker has answered for a batch that needed a trial. */
    synchronized void tried(FramedBatch batch) {
        if (!refused) {
            acceptedBytes = Math.max(acceptedBytes, ReadyBatch.sizeOf(batch));
            acceptedRecordBytes = Math.max(acceptedRecordBytes, batch.recordBytes());
        }
    }

    /** Notes that the broker has refused a batch with so many bytes of records as too large. */
    synchronized void refused(int recordBytes) {
        refused = true;
        wantedBytes = Math.min(wantedBytes, Math.max(smallBytes - OVERHEAD_BYTES, recordBytes / 2));
        acceptedBytes = smallBytes;
        acceptedRecordBytes = smallBytes;
    }
}
