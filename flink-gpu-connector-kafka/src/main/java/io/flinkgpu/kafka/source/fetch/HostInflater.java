package io.flinkgpu.kafka.source.fetch;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.utils.BufferSupplier;

/**
 * Decompresses record batches on the host with Kafka's codecs, and appends them to one reusable
 * heap buffer. The {@link RecordWalker} uses it for those that the {@link DeviceInflater} leaves.
 */
final class HostInflater {
    private static final int USUAL_BYTES = 2 << 20;

    /** A record batch that decompresses to this size is left to the consumer, which streams it. */
    private static final int MAX_BYTES = 64 << 20;

    private final BufferSupplier buffers = BufferSupplier.create();
    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private int size;

    ByteBuffer bytes() {
        return bytes;
    }

    int size() {
        return size;
    }

    /** Returns whether the buffered records should be delivered before more are appended. */
    boolean shouldFlush() {
        return size >= USUAL_BYTES / 4;
    }

    void clear() {
        size = 0;
        if (bytes.capacity() > 2 * USUAL_BYTES) {
            bytes = ByteBuffer.allocate(0);
        }
    }

    /**
     * Appends the decompressed records of a record batch.
     *
     * @throws InvalidRecordException if the record batch is damaged or too large
     */
    void inflate(RecordBatchHeader batch) {
        int first = batch.start() + RecordBatchHeader.BYTES;
        try (InputStream in =
                Compression.of(CompressionType.forId(batch.compressionId()))
                        .build()
                        .wrapForInput(
                                batch.bytes().slice(first, batch.end() - first),
                                RecordBatch.MAGIC_VALUE_V2,
                                buffers)) {
            for (int read = 0; read >= 0; ) {
                size += read;
                makeRoom();
                read = in.read(bytes.array(), size, bytes.capacity() - size);
            }
        } catch (LinkageError anotherReleaseOfKafka) {
            throw anotherReleaseOfKafka;
        } catch (IOException | RuntimeException | Error e) {
            // Snappy reports damage as an Error.
            throw new InvalidRecordException(
                    "a record batch does not decompress: " + e.getMessage(), e);
        }
    }

    private void makeRoom() throws IOException {
        if (size == MAX_BYTES) {
            throw new IOException("it has more than " + (MAX_BYTES >> 20) + " MiB");
        } else if (size == bytes.capacity()) {
            bytes = ByteBuffer.wrap(Arrays.copyOf(bytes.array(), Math.max(USUAL_BYTES, 2 * size)));
        }
    }
}
