package io.flinkgpu.formats.message;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostColumn;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntUnaryOperator;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The keys or the values of a batch, in memory that the device can read. They stay where the direct
 * fetch has put them if that is worth it, and are otherwise copied.
 */
@Internal
public final class Messages implements Resource {
    private static final int TOMBSTONE = -1;

    /** Less is not worth a transfer of its own. */
    private static final int MIN_SEGMENT_BYTES = 64 << 10;

    private static final int MAX_CHUNK_BYTES = 4 << 20;

    /** About what lies between two values, where records have a short key and no headers. */
    private static final int USUAL_GAP_BYTES = 32;

    /** Beyond this, nothing but the messages themselves is taken, so that places fit an int. */
    private static final int MAX_EXTENT_WITH_GAPS = 1 << 30;

    /**
     * Memory that holds the stretch of the payload from {@code start} to the next segment.
     *
     * @param bytes empty for a segment on the device
     * @param device the slab in which {@code address} lies; null for host memory
     */
    private record Segment(int start, ByteBuffer bytes, long address, @Nullable DeviceSlab device) {
        void get(int place, byte[] message) {
            if (device == null) {
                bytes.get(place - start, message);
            } else {
                device.get((int) (address - device.address()) + place - start, message);
            }
        }

        /** The part from a place on, for a payload that begins there. */
        Segment from(int place) {
            int skipped = Math.max(0, place - start);
            return new Segment(
                    start + skipped - place,
                    device == null ? bytes.slice(skipped, bytes.limit() - skipped) : bytes,
                    address + skipped,
                    device);
        }
    }

    private final Engine engine;
    private final long maxHeldBytes;
    private final Scope memory = new Scope();
    private final List<Segment> segments = new ArrayList<>();

    /** Each message's start in the payload, and its length. */
    private int[] places;

    private int count;
    private int extent;
    private boolean hasTombstones;

    private @Nullable Slab lastSlab;
    private long heldBytes;
    private @Nullable DeviceSlab lastDeviceSlab;
    private long heldDeviceBytes;

    /** What is left of the memory for copies. It ends the last segment if it is {@code open}. */
    private ByteBuffer chunk = HostColumn.NONE;

    private boolean open;
    private int chunkedBytes;

    /** Takes no host memory until the first message, and holds slabs of twice {@code maxBytes}. */
    public Messages(Engine engine, int expectedCount, int maxBytes) {
        this.engine = engine;
        this.places = new int[2 * expectedCount];
        this.maxHeldBytes = 2L * maxBytes;
    }

    /** Appends a copy of the remaining bytes; for null, a tombstone. */
    public void add(@Nullable ByteBuffer message) {
        if (message == null) {
            add(HostColumn.NONE, 0, TOMBSTONE);
        } else {
            add(message, message.position(), message.remaining());
        }
    }

    public void addKeys(Records records, int from, int to) {
        if (addOnDevice(records, from, to, records::keyStart, records::keyLength)) {
            return;
        }
        for (int record = from; record < to; record++) {
            add(records.bytes(), records.keyStart(record), records.keyLength(record));
        }
    }

    /** Takes neighbours as one stretch, with what lies between them, unless that is much. */
    public void addValues(Records records, int from, int to) {
        if (addOnDevice(records, from, to, records::valueStart, records::valueLength)) {
            return;
        }
        int first = records.valueStart(from);
        int span = records.headersStart(to - 1) - first;
        long bytes = 0;
        for (int record = from; record < to; record++) {
            bytes += Math.max(0, records.valueLength(record));
        }
        if (span > bytes + bytes / 2 + (long) USUAL_GAP_BYTES * (to - from)
                || (long) extent + span > MAX_EXTENT_WITH_GAPS) {
            for (int record = from; record < to; record++) {
                add(records.bytes(), records.valueStart(record), records.valueLength(record));
            }
            return;
        }
        makeRoom(to - from);
        for (int record = from; record < to; record++) {
            place(extent + records.valueStart(record) - first, records.valueLength(record));
        }
        if (span >= MIN_SEGMENT_BYTES && hold(records.slab())) {
            begin(records.bytes().slice(first, span));
            open = false;
            extent += span;
        } else {
            copy(records.bytes(), first, span);
        }
    }

    /**
     * Takes records on the device as one stretch, whatever lies between the messages, since a copy
     * there costs next to nothing. Returns false if they are elsewhere, or this holds too much.
     */
    private boolean addOnDevice(
            Records records, int from, int to, IntUnaryOperator starts, IntUnaryOperator lengths) {
        DeviceSlab slab = records.deviceSlab();
        int first = starts.applyAsInt(from);
        int span = starts.applyAsInt(to - 1) + Math.max(0, lengths.applyAsInt(to - 1)) - first;
        if (slab == null || (long) extent + span > MAX_EXTENT_WITH_GAPS) {
            return false;
        }
        if (slab != lastDeviceSlab) {
            // The first and the last slab may be mostly another batch's.
            if (heldDeviceBytes > 2 * maxHeldBytes) {
                return false;
            }
            lastDeviceSlab = memory.own(slab.retain());
            heldDeviceBytes += slab.size();
        }
        makeRoom(to - from);
        for (int record = from; record < to; record++) {
            place(extent + starts.applyAsInt(record) - first, lengths.applyAsInt(record));
        }
        if (span > 0) {
            segments.add(new Segment(extent, HostColumn.NONE, slab.address() + first, slab));
            open = false;
            extent += span;
        }
        return true;
    }

    private boolean hold(@Nullable Slab slab) {
        if (slab != null && slab != lastSlab && heldBytes + slab.size() <= maxHeldBytes) {
            lastSlab = memory.own(slab.retain());
            heldBytes += slab.size();
        }
        return slab != null && slab == lastSlab;
    }

    private void add(ByteBuffer source, int start, int length) {
        makeRoom(1);
        place(extent, length);
        copy(source, start, Math.max(0, length));
    }

    private void makeRoom(int more) {
        if (2 * (count + more) > places.length) {
            places = Arrays.copyOf(places, Math.max(2 * (count + more), 2 * places.length));
        }
    }

    private void place(int start, int length) {
        places[2 * count] = start;
        places[2 * count + 1] = length;
        count++;
        hasTombstones |= length == TOMBSTONE;
    }

    private void copy(ByteBuffer source, int start, int length) {
        if (length == 0) {
            return;
        }
        if (chunk.remaining() < length) {
            // A quiet topic takes little of the pinned pool, and a busy one few transfers.
            int usual = Math.min(MAX_CHUNK_BYTES, Math.max(MIN_SEGMENT_BYTES, chunkedBytes));
            chunk = memory.own(engine.memory().allocateHost(Math.max(length, usual))).bytes();
            chunkedBytes += chunk.capacity();
            open = false;
        }
        if (!open) {
            begin(chunk.slice());
            open = true;
        }
        chunk.put(chunk.position(), source, start, length).position(chunk.position() + length);
        extent += length;
    }

    private void begin(ByteBuffer bytes) {
        segments.add(new Segment(extent, bytes, Slab.addressOf(bytes), null));
    }

    public int count() {
        return count;
    }

    public boolean hasTombstones() {
        return hasTombstones;
    }

    public boolean isTombstone(int index) {
        return places[2 * index + 1] == TOMBSTONE;
    }

    /** A copy of a message; null for a tombstone. */
    public byte @Nullable [] get(int index) {
        if (isTombstone(index)) {
            return null;
        }
        int start = places[2 * index];
        byte[] message = new byte[places[2 * index + 1]];
        if (message.length > 0) {
            segments.get(segmentAt(start)).get(start, message);
        }
        return message;
    }

    /** The index of the segment that holds a place of the payload. */
    private int segmentAt(int place) {
        int found =
                Collections.binarySearch(
                        segments,
                        new Segment(place, HostColumn.NONE, 0, null),
                        Comparator.comparingInt(Segment::start));
        return found < 0 ? -found - 2 : found;
    }

    /** A message's size; 0 for a tombstone. */
    public int length(int index) {
        return Math.max(0, places[2 * index + 1]);
    }

    /**
     * One or more of the messages, from {@code from} up to {@code to}. The result borrows their
     * memory, and is neither added to nor closed.
     */
    public Messages range(int from, int to) {
        if (from == 0 && to == count) {
            return this;
        }
        Messages range = new Messages(engine, to - from, 0);
        int start = places[2 * from];
        for (int index = from; index < to; index++) {
            range.place(places[2 * index] - start, places[2 * index + 1]);
        }
        range.extent = places[2 * (to - 1)] + length(to - 1) - start;
        for (int index = range.extent == 0 ? segments.size() : segmentAt(start);
                index < segments.size() && segments.get(index).start() < start + range.extent;
                index++) {
            range.segments.add(segments.get(index).from(start));
        }
        return range;
    }

    /** The first of as few equal {@link #range}s as divide a size into shares within a limit. */
    public Messages firstShare(long size, long limit) {
        long shares = Math.max(1, (size + limit - 1) / limit);
        return range(0, (int) ((count + shares - 1) / shares));
    }

    /** Where the payload is on the device, and each message's place in it as columns.cuh has it. */
    public record Uploaded(long payload, long places) {}

    /** Copies them into device memory, which the scope owns. */
    public Uploaded upload(KernelDevice device, Scope scope) {
        try (Resource stage = Stage.COPY.enter();
                Scope queued = new Scope()) {
            return upload(device, scope, queued);
        }
    }

    private Uploaded upload(KernelDevice device, Scope scope, Scope queued) {
        long payload = scope.own(device.allocate(Math.max(1, extent))).address();
        int placeBytes = 2 * count * Integer.BYTES;
        long uploaded = scope.own(device.allocate(placeBytes)).address();
        HostBuffer staging = device.staging(placeBytes, queued);
        for (int index = 0; index < segments.size(); index++) {
            Segment segment = segments.get(index);
            int end = index + 1 < segments.size() ? segments.get(index + 1).start() : extent;
            if (segment.device() == null) {
                device.copyToDevice(
                        payload + segment.start(), segment.address(), end - segment.start());
            } else {
                device.copyOnDevice(
                        payload + segment.start(), segment.address(), end - segment.start());
            }
        }
        staging.bytes().asIntBuffer().put(places, 0, 2 * count);
        device.copyToDevice(uploaded, staging.address(), placeBytes);
        return new Uploaded(payload, uploaded);
    }

    /** Frees the content. The count stays. */
    @Override
    public void close() {
        segments.clear();
        memory.close();
    }
}
