package io.flinkgpu.kafka.source.fetch;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.formats.message.FetchedRecords;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/**
 * Copies a {@code KafkaConsumer}'s records into {@link FetchedRecords}, the form in which the
 * direct fetch delivers them. It must work with any release of kafka-clients, and so uses only
 * Kafka's public API.
 */
final class ConsumerRecordCopier {
    private static final int USUAL_BYTES = 1 << 20;
    private static final int MAX_VARINT_BYTES = 5;

    private final FetchedRecords records = new FetchedRecords();
    private ByteBuffer bytes = ByteBuffer.allocate(0);

    /** Passes the polled records that lie before the cursor's stopping offset to the handler. */
    void copy(
            List<? extends ConsumerRecord<?, ?>> polled,
            PartitionCursor cursor,
            RecordsHandler handler)
            throws InterruptedException {
        for (ConsumerRecord<?, ?> record : polled) {
            if (record.offset() >= cursor.stoppingOffset()) {
                break;
            }
            add(record);
            if (bytes.position() >= USUAL_BYTES / 2) {
                flush(cursor, handler);
            }
        }
        flush(cursor, handler);
    }

    private void flush(PartitionCursor cursor, RecordsHandler handler) throws InterruptedException {
        if (records.count() > 0) {
            records.setBuffer(bytes, null);
            handler.accept(cursor.partition(), records);
        }
        records.truncate(0);
        bytes = bytes.capacity() > USUAL_BYTES ? ByteBuffer.allocate(0) : bytes.clear();
    }

    private void add(ConsumerRecord<?, ?> record) {
        records.add(
                record.offset(),
                record.timestamp(),
                record.timestampType().id,
                record.leaderEpoch().orElse(-1));
        records.setKey(bytes.position(), put(record.key()));
        records.setValue(bytes.position(), put(record.value()));
        int start = bytes.position();
        Header[] headers = record.headers().toArray();
        putVarint(headers.length);
        for (Header header : headers) {
            putSized(header.key().getBytes(UTF_8));
            putSized(header.value());
        }
        records.setHeaders(start, bytes.position() - start);
    }

    private void putSized(byte @Nullable [] content) {
        putVarint(content == null ? -1 : content.length);
        put(content);
    }

    private void putVarint(int value) {
        ByteBuffer out = withRoom(MAX_VARINT_BYTES);
        int zigzag = (value << 1) ^ (value >> 31);
        for (; (zigzag & ~0x7f) != 0; zigzag >>>= 7) {
            out.put((byte) (zigzag | 0x80));
        }
        out.put((byte) zigzag);
    }

    /**
     * Appends a key or a value, which is a {@code byte[]}, a {@link ByteBuffer} or null. Returns
     * its length, or -1 for null.
     */
    private int put(@Nullable Object content) {
        if (content == null) {
            return -1;
        }
        ByteBuffer source =
                content instanceof byte[] array ? ByteBuffer.wrap(array) : (ByteBuffer) content;
        int length = source.remaining();
        withRoom(length).put(source);
        return length;
    }

    private ByteBuffer withRoom(int needed) {
        if (bytes.remaining() < needed) {
            int size = Math.max(USUAL_BYTES, 2 * bytes.position() + needed);
            bytes = ByteBuffer.allocate(size).put(bytes.flip());
        }
        return bytes;
    }
}
