package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * An array of longs for an index, which are initially zero. It is in pinned memory if the host
 * budget has room, and otherwise in a local file. It is never evicted: hashing makes all parts of
 * an index equally hot. Only its task's thread uses it, and whoever allocates it closes it.
 */
@Internal
public interface IndexArray extends Resource {
    /** An array of length zero. */
    IndexArray NONE =
            new IndexArray() {
                @Override
                public long get(long index) {
                    throw new IndexOutOfBoundsException(index);
                }

                @Override
                public void set(long index, long value) {
                    throw new IndexOutOfBoundsException(index);
                }

                @Override
                public void close() {}
            };

    long get(long index);

    void set(long index, long value);

    /** Loads an element into the CPU's cache. */
    default void prefetch(long index) {}

    default boolean isInFile() {
        return false;
    }

    static IndexArray allocate(ChunkPlacement placement, long count) {
        long bytes = count * Long.BYTES;
        Optional<Resource> share =
                bytes <= Integer.MAX_VALUE
                        ? placement.tiers().host().reserveFixed(ChunkImage.allocated(bytes))
                        : Optional.empty();
        return share.isPresent()
                ? new HostIndexArray(placement, (int) bytes, share.get())
                : new FileIndexArray(placement, bytes);
    }
}
