package io.flinkgpu.kafka.source.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.formats.message.DeviceSlab;
import io.flinkgpu.formats.message.FetchedRecords;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * The record batches that the device has decompressed in one launch. Their bytes stay on the
 * device, and the positions of their records are on the host. The {@link DeviceInflater} closes it;
 * whoever needs the bytes for longer retains the {@link #slab}.
 */
final class InflatedRecordBatches implements Resource {
    /** The size of inflate.cu's {@code Record}, and where its fields lie. */
    static final int RECORD_BYTES = 32;

    private static final int OFFSET_DELTA = 8;
    private static final int KEY = 12;
    private static final int VALUE = 20;
    private static final int END = 28;

    /**
     * Where a decompressed record batch lies.
     *
     * @param start the position of its bytes in the slab
     * @param firstRecord the index of its first record among all records of the launch
     */
    record Place(RecordBatchHeader batch, int start, int firstRecord) {}

    /**
     * How many of the launch's first record batches were either decompressed or left to the host.
     */
    final int covered;

    /** The size of the decompressed bytes and of the records' positions together. */
    final long bytes;

    private final Deque<Place> places;
    private final @Nullable DeviceSlab slab;
    private final ByteBuffer recordArray;
    private final Scope memory = new Scope();

    /**
     * Takes over the memory that {@code owner} holds.
     *
     * @param recordArray the array of inflate.cu's {@code Record}s, on the host
     */
    InflatedRecordBatches(
            int covered,
            long bytes,
            List<Place> places,
            @Nullable DeviceSlab slab,
            ByteBuffer recordArray,
            Scope owner) {
        this.covered = covered;
        this.bytes = bytes;
        this.places = new ArrayDeque<>(places);
        this.slab = slab;
        this.recordArray = recordArray;
        owner.moveTo(memory);
    }

    /** Returns an empty result, which leaves {@code covered} record batches to the host. */
    static InflatedRecordBatches none(int covered) {
        return new InflatedRecordBatches(
                covered, 0, List.of(), null, HostColumn.EMPTY_BUFFER, new Scope());
    }

    /**
     * Removes and returns the next record batch's place, or returns null if the host must read it.
     */
    @Nullable Place take(RecordBatchHeader batch) {
        Place next = places.peek();
        return next != null && next.batch().isAt(batch.bytes(), batch.start())
                ? places.remove()
                : null;
    }

    DeviceSlab slab() {
        return requireNonNull(slab);
    }

    /**
     * Adds those records of a record batch whose offsets lie from {@code from} up to {@code to}, by
     * the rules of {@link RecordWalker}. Returns their size in bytes.
     */
    int addRecords(Place place, long from, long to, FetchedRecords records) {
        RecordBatchHeader batch = place.batch();
        long baseOffset = batch.baseOffset();
        int epoch = batch.leaderEpoch();
        TimestampType timestampType = batch.timestampType();
        boolean ownTimes = timestampType == TimestampType.CREATE_TIME;
        long baseTime = ownTimes ? batch.baseTimestamp() : batch.maxTimestamp();
        long next = from;
        int start = place.start();
        int added = 0;
        for (int at = place.firstRecord() * RECORD_BYTES, left = batch.recordCount();
                left > 0;
                left--, at += RECORD_BYTES) {
            long offset = baseOffset + recordArray.getInt(at + OFFSET_DELTA);
            int end = recordArray.getInt(at + END);
            if (offset >= next && offset < to) {
                records.add(
                        offset,
                        ownTimes ? baseTime + recordArray.getLong(at) : baseTime,
                        timestampType.id,
                        epoch);
                records.setKey(
                        recordArray.getInt(at + KEY), recordArray.getInt(at + KEY + Integer.BYTES));
                int value = recordArray.getInt(at + VALUE);
                int valueLength = recordArray.getInt(at + VALUE + Integer.BYTES);
                records.setValue(value, valueLength);
                int headers = value + Math.max(0, valueLength);
                records.setHeaders(headers, end - headers);
                next = offset + 1;
                added += end - start;
            }
            start = end;
        }
        return added;
    }

    @Override
    public void close() {
        memory.close();
    }
}
