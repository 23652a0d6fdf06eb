package io.flinkgpu.formats.message;

import io.flinkgpu.core.table.HostColumn;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Records of one partition in order, as places in one buffer. The same object is filled again and
 * again, so whoever is shown it takes what it needs at once. A length of -1 stands for null.
 */
@Internal
public final class Records {

    private static final int KEY = 0;
    private static final int VALUE = 2;
    private static final int HEADERS = 4;
    private static final int EPOCH = 6;
    private static final int TIMESTAMP_TYPE = 7;
    private static final int FIELDS = 8;

    private ByteBuffer bytes = ByteBuffer.allocate(0);
    private @Nullable Slab slab;
    private @Nullable DeviceSlab deviceSlab;
    private int count;
    private long[] offsets = new long[1024];
    private long[] timestamps = new long[offsets.length];
    private int[] fields = new int[offsets.length * FIELDS];

    /** The records added so far keep their places, in this buffer. */
    public void lieIn(ByteBuffer buffer, @Nullable Slab memory) {
        bytes = buffer;
        slab = memory;
        deviceSlab = null;
    }

    /** As {@link #lieIn(ByteBuffer, Slab)}, for records that the device has decompressed. */
    public void lieIn(DeviceSlab memory) {
        bytes = HostColumn.NONE;
        slab = null;
        deviceSlab = memory;
    }

    public void truncate(int records) {
        count = records;
    }

    /** Adds a record, whose parts are then set. */
    public void add(long offset, long timestamp, int timestampType, int leaderEpoch) {
        if (count == offsets.length) {
            offsets = Arrays.copyOf(offsets, 2 * count);
            timestamps = Arrays.copyOf(timestamps, 2 * count);
            fields = Arrays.copyOf(fields, 2 * count * FIELDS);
        }
        offsets[count] = offset;
        timestamps[count] = timestamp;
        fields[count * FIELDS + EPOCH] = leaderEpoch;
        fields[count * FIELDS + TIMESTAMP_TYPE] = timestampType;
        count++;
    }

    public void setKey(int start, int length) {
        set(KEY, start, length);
    }

    public void setValue(int start, int length) {
        set(VALUE, start, length);
    }

    public void setHeaders(int start, int length) {
        set(HEADERS, start, length);
    }

    private void set(int part, int start, int length) {
        fields[(count - 1) * FIELDS + part] = start;
        fields[(count - 1) * FIELDS + part + 1] = length;
    }

    /** Read it by index only. Records on the device are copied to the host for this. */
    public ByteBuffer bytes() {
        return deviceSlab == null ? bytes : deviceSlab.bytes();
    }

    /** Where the records lie, if that is on the device. */
    public @Nullable DeviceSlab deviceSlab() {
        return deviceSlab;
    }

    /** The memory of {@link #bytes}, if that is a response in pinned memory. */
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

    /** The id of Kafka's {@code TimestampType}. */
    public int timestampType(int record) {
        return fields[record * FIELDS + TIMESTAMP_TYPE];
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
