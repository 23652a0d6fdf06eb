package io.flinkgpu.kafka.fetch;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * Records of one partition in order, as places in one buffer. The same object is filled again and
 * again, so whoever is shown it takes what it needs at once. A length of -1 stands for null.
 */
@Internal
public final class Records {
    /** Takes the records. It may wait, which holds the fetch back. */
    public interface Sink {
        void accept(TopicPartition partition, Records records) throws InterruptedException;
    }

    /** So many are worth a call of a {@link Sink}. */
    static final int ENOUGH = 8192;

    private static final int KEY = 0;
    private static final int VALUE = 2;
    private static final int HEADERS = 4;
    private static final int EPOCH = 6;
    private static final int TIMESTAMP_TYPE = 7;
    private static final int FIELDS = 8;

    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private @Nullable Slab slab;
    private int count;
    private long[] offsets = new long[1024];
    private long[] timestamps = new long[offsets.length];
    private int[] fields = new int[offsets.length * FIELDS];

    /** The records added so far keep their places, in this buffer. */
    void lieIn(ByteBuffer buffer, @Nullable Slab memory) {
        bytes = buffer;
        slab = memory;
    }

    void truncate(int records) {
        count = records;
    }

    /** Adds a record, whose parts are then set. */
    void add(long offset, long timestamp, TimestampType timestampType, int leaderEpoch) {
        if (count == offsets.length) {
            offsets = Arrays.copyOf(offsets, 2 * count);
            timestamps = Arrays.copyOf(timestamps, 2 * count);
            fields = Arrays.copyOf(fields, 2 * count * FIELDS);
        }
        offsets[count] = offset;
        timestamps[count] = timestamp;
        fields[count * FIELDS + EPOCH] = leaderEpoch;
        fields[count * FIELDS + TIMESTAMP_TYPE] = timestampType.id;
        count++;
    }

    void setKey(int start, int length) {
        set(KEY, start, length);
    }

    void setValue(int start, int length) {
        set(VALUE, start, length);
    }

    void setHeaders(int start, int length) {
        set(HEADERS, start, length);
    }

    private void set(int part, int start, int length) {
        fields[(count - 1) * FIELDS + part] = start;
        fields[(count - 1) * FIELDS + part + 1] = length;
    }

    /** Read it by index only. */
    public ByteBuffer bytes() {
        return bytes;
    }

    /** The memory of {@link #bytes}, unless that is on the heap. */
    public @Nullable Slab slab() {
        return slab;
    }

    public int count() {
        return count;
    }

    public long offset(int record) {
        return offsets[record];
    }

    public long timestamp(int record) {
        return timestamps[record];
    }

    public void copyOffsets(int from, int to, long[] target, int at) {
        System.arraycopy(offsets, from, target, at, to - from);
    }

    public void copyTimestamps(int from, int to, long[] target, int at) {
        System.arraycopy(timestamps, from, target, at, to - from);
    }

    public TimestampType timestampType(int record) {
        int id = fields[record * FIELDS + TIMESTAMP_TYPE];
        if (id == TimestampType.CREATE_TIME.id) {
            return TimestampType.CREATE_TIME;
        }
        return id == TimestampType.LOG_APPEND_TIME.id
                ? TimestampType.LOG_APPEND_TIME
                : TimestampType.NO_TIMESTAMP_TYPE;
    }

    /** -1 where it is unknown. */
    public int leaderEpoch(int record) {
        return fields[record * FIELDS + EPOCH];
    }

    public int keyStart(int record) {
        return fields[record * FIELDS + KEY];
    }

    public int keyLength(int record) {
        return fields[record * FIELDS + KEY + 1];
    }

    public int valueStart(int record) {
        return fields[record * FIELDS + VALUE];
    }

    public int valueLength(int record) {
        return fields[record * FIELDS + VALUE + 1];
    }

    /** The headers are as Kafka stores them: their count, and each one's key and value. */
    public int headersStart(int record) {
        return fields[record * FIELDS + HEADERS];
    }

    public int headersLength(int record) {
        return fields[record * FIELDS + HEADERS + 1];
    }
}
