package io.flinkgpu.kafka.source.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.formats.message.DeviceSlab;
import io.flinkgpu.formats.message.Records;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * Batches that the device has decompressed in one launch, with the places of their records. The
 * bytes stay on the device, and the places are on the host.
 */
final class InflatedBatches implements Resource {
    /** The size of inflate.cu's {@code Record}, and where its fields lie. */
    static final int RECORD_BYTES = 32;

    private static final int OFFSET_DELTA = 8;
    private static final int KEY = 12;
    private static final int VALUE = 20;
    private static final int END = 28;

    /** Where a batch's bytes begin in the slab, and its records among all. */
    record Place(RecordBatchHeader batch, int start, int firstRecord) {}

    /** How many of the batches that the launch was given it has dealt with, or left to the host. */
    final int covered;

    /** The memory that those have taken. */
    final long bytes;

    private final Deque<Place> places;
    private final @Nullable DeviceSlab slab;
    private final ByteBuffer found;
    private final Scope memory = new Scope();

    /** It takes over what the scope owns. */
    InflatedBatches(
            int covered,
            long bytes,
            List<Place> places,
            @Nullable DeviceSlab slab,
            ByteBuffer found,
            Scope owner) {
        this.covered = covered;
        this.bytes = bytes;
        this.places = new ArrayDeque<>(places);
        this.slab = slab;
        this.found = found;
        owner.moveTo(memory);
    }

    /** So many batches are left to the host. */
    static InflatedBatches none(int covered) {
        return new InflatedBatches(covered, 0, List.of(), null, HostColumn.NONE, new Scope());
    }

    /** Removes the place of the next covered batch. Null if the host must read that batch. */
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
     * Adds a batch's records with offsets in a range, as {@link RecordWalker} does. Returns their
     * bytes.
     */
    int addRecords(Place place, long from, long to, Records records) {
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
            long offset = baseOffset + found.getInt(at + OFFSET_DELTA);
            int end = found.getInt(at + END);
            if (offset >= next && offset < to) {
                records.add(
                        offset,
                        ownTimes ? baseTime + found.getLong(at) : baseTime,
                        timestampType.id,
                        epoch);
                records.setKey(found.getInt(at + KEY), found.getInt(at + KEY + Integer.BYTES));
                int value = found.getInt(at + VALUE);
                int valueLength = found.getInt(at + VALUE + Integer.BYTES);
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
