package io.flinkgpu.kafka.format;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.DeviceBuffer;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** The payloads of a batch, end to end in host memory that the device can read. */
@Internal
public final class Messages implements Resource {
    private final Engine engine;
    private final int expectedBytes;
    private final int maxBytes;
    private @Nullable HostBuffer buffer;
    private int[] bounds = new int[1024];
    private int count;
    private final BitSet tombstones = new BitSet();

    /** Takes no memory until the first message, and more than {@code maxBytes} only if it must. */
    public Messages(Engine engine, int expectedBytes, int maxBytes) {
        this.engine = engine;
        this.expectedBytes = expectedBytes;
        this.maxBytes = maxBytes;
    }

    /** Appends a copy of the remaining bytes; for null, a tombstone. */
    public void add(@Nullable ByteBuffer message) {
        int start = bounds[count];
        int length = message == null ? 0 : message.remaining();
        if (message == null) {
            tombstones.set(count);
        } else {
            withRoom(start + length).put(start, message, message.position(), length);
        }
        if (++count == bounds.length) {
            bounds = Arrays.copyOf(bounds, 2 * count);
        }
        bounds[count] = start + length;
    }

    private ByteBuffer withRoom(int needed) {
        HostBuffer old = buffer;
        if (old != null && needed <= old.bytes().limit()) {
            return old.bytes();
        }
        long wanted = Math.min(maxBytes, Math.max(expectedBytes, 2L * needed));
        buffer = engine.allocateHost((int) Math.max(needed, wanted));
        if (old != null) {
            buffer.bytes().put(0, old.bytes(), 0, sizeInBytes());
            old.close();
        }
        return buffer.bytes();
    }

    public int count() {
        return count;
    }

    public int sizeInBytes() {
        return bounds[count];
    }

    /** A copy of a message; null for a tombstone. */
    public byte @Nullable [] get(int index) {
        if (buffer == null || tombstones.get(index)) {
            return null;
        }
        byte[] message = new byte[bounds[index + 1] - bounds[index]];
        buffer.bytes().get(bounds[index], message);
        return message;
    }

    /** A copy of the messages from {@code from} up to {@code to}. */
    public Messages slice(int from, int to) {
        int bytes = bounds[to] - bounds[from];
        Messages slice = new Messages(engine, bytes, bytes);
        for (int index = from; index < to; index++) {
            byte[] message = get(index);
            slice.add(message == null ? null : ByteBuffer.wrap(message));
        }
        return slice;
    }

    /**
     * Where the payloads are on the device, and the {@code count() + 1} offsets of 32 bits between
     * them.
     */
    public record Uploaded(long payload, long bounds) {}

    /** Copies the messages into device memory that the scope owns, and waits for that. */
    public Uploaded upload(KernelDevice device, Scope scope) {
        DeviceBuffer payload = scope.own(device.allocate(DeviceLayout.padded(sizeInBytes())));
        ByteBuffer offsets = ByteBuffer.allocate((count + 1) * Integer.BYTES).order(LITTLE_ENDIAN);
        offsets.asIntBuffer().put(bounds, 0, count + 1);
        long uploadedOffsets = device.upload(offsets, scope);
        if (buffer != null && sizeInBytes() > 0) {
            device.copyToDevice(payload.address(), buffer.address(), sizeInBytes());
            device.synchronize();
        }
        return new Uploaded(payload.address(), uploadedOffsets);
    }

    @Override
    public void close() {
        if (buffer != null) {
            buffer.close();
            buffer = null;
        }
    }
}
