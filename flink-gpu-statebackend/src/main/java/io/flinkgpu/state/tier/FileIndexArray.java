package io.flinkgpu.state.tier;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.shaded.netty4.io.netty.util.internal.PlatformDependent;

/**
 * {@link IndexArray} in a memory-mapped local file. The operating system caches as much of it as it
 * has room for, and an access to the rest reads one page.
 */
final class FileIndexArray implements IndexArray {
    /** A mapping is limited to 2 GiB, so the file is mapped in segments of 2^27 longs. */
    private static final int SEGMENT_BITS = 27;

    private static final long SEGMENT_BYTES = (long) Long.BYTES << SEGMENT_BITS;
    private static final byte[] ZEROS = new byte[64 << 10];

    private final Scope owned = new Scope();
    private final LongBuffer[] segments;

    /** Receives prefetched values, as in {@link HostIndexArray}. */
    @SuppressWarnings("UnusedVariable")
    private long prefetched;

    FileIndexArray(ChunkPlacement placement, long bytes) {
        Path path = SpillFile.newPath(placement.disk().folder());
        segments = new LongBuffer[(int) ((bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES)];
        // The mappings outlive the channel, and keep the deleted file's content.
        try (FileChannel file =
                FileChannel.open(
                        path,
                        StandardOpenOption.CREATE_NEW,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE,
                        StandardOpenOption.DELETE_ON_CLOSE)) {
            // Take the space now. With a sparse file, a full disk would fail some later store.
            for (long done = 0; done < bytes; ) {
                done +=
                        file.write(
                                ByteBuffer.wrap(
                                        ZEROS, 0, (int) Math.min(ZEROS.length, bytes - done)));
            }
            for (int index = 0; index < segments.length; index++) {
                long start = index * SEGMENT_BYTES;
                ByteBuffer mapped =
                        file.map(
                                FileChannel.MapMode.READ_WRITE,
                                start,
                                Math.min(SEGMENT_BYTES, bytes - start));
                owned.<Resource>own(() -> PlatformDependent.freeDirectBuffer(mapped));
                segments[index] = mapped.order(LITTLE_ENDIAN).asLongBuffer();
            }
        } catch (IOException e) {
            owned.close();
            throw SpillFile.failure(path, e);
        }
        AtomicLong gauge = placement.metrics().indexFileBytes;
        gauge.addAndGet(bytes);
        owned.<Resource>own(() -> gauge.addAndGet(-bytes));
    }

    @Override
    public boolean isInFile() {
        return true;
    }

    @Override
    public long get(long index) {
        return segments[(int) (index >>> SEGMENT_BITS)].get(withinSegment(index));
    }

    @Override
    public void set(long index, long value) {
        segments[(int) (index >>> SEGMENT_BITS)].put(withinSegment(index), value);
    }

    @Override
    public void prefetch(long index) {
        prefetched ^= get(index);
    }

    private static int withinSegment(long index) {
        return (int) index & ((1 << SEGMENT_BITS) - 1);
    }

    @Override
    public void close() {
        // An access to unmapped memory would crash the JVM, and not just throw.
        Arrays.fill(segments, LongBuffer.allocate(0));
        owned.close();
    }
}
