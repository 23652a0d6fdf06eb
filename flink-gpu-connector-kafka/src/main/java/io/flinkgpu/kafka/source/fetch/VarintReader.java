package io.flinkgpu.kafka.source.fetch;

import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.InvalidRecordException;

/**
 * Reads the zigzag varints and the length-prefixed fields of Kafka's record format from a range of
 * a buffer. Reading past the range throws an {@link InvalidRecordException}.
 */
@Internal
public final class VarintReader {
    private static final int MAX_INT_BYTES = 5;
    private static final int MAX_LONG_BYTES = 10;

    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private int at;
    private int end;

    public void start(ByteBuffer buffer, int from, int to) {
        bytes = buffer;
        at = from;
        end = to;
    }

    public int position() {
        return at;
    }

    public int readInt() {
        int zigzag = (int) readUnsigned(MAX_INT_BYTES);
        return (zigzag >>> 1) ^ -(zigzag & 1);
    }

    long readLong() {
        long zigzag = readUnsigned(MAX_LONG_BYTES);
        return (zigzag >>> 1) ^ -(zigzag & 1);
    }

    /**
     * Reads a varint, with a fast path for one or two bytes. Nearly all varints are that short, and
     * a loop would cost several times as much.
     */
    private long readUnsigned(int maxBytes) {
        int start = at;
        if (end - start >= 2) {
            byte first = bytes.get(start);
            if (first >= 0) {
                at = start + 1;
                return first;
            }
            byte second = bytes.get(start + 1);
            if (second >= 0) {
                at = start + 2;
                return (long) second << 7 | (first & 0x7f);
            }
        }
        return readAnyLength(maxBytes);
    }

    private long readAnyLength(int maxBytes) {
        int last = at + Math.min(maxBytes, end - at);
        long value = 0;
        for (int shift = 0; at < last; shift += 7) {
            byte next = bytes.get(at++);
            value |= (next & 0x7fL) << shift;
            if (next >= 0) {
                return value;
            }
        }
        throw new InvalidRecordException("a varint in a record has no end");
    }

    /** Reads a length and skips that many bytes. Returns the length, or -1 for a null field. */
    public int skipSized() {
        int length = readInt();
        skip(Math.max(0, length));
        return Math.max(-1, length);
    }

    void skip(int length) {
        if (length > end - at) {
            throw new InvalidRecordException("a record is longer than its record batch");
        }
        at += length;
    }
}
