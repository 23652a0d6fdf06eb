package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.util.Optional;
import org.apache.flink.annotation.Internal;

/**
 * An array of longs, at first all zero, for an index. It lies within the host budget, or else in a
 * local file. It never moves: hashes make every part of an index equally hot, so there is no cold
 * part to evict. Only its task's thread uses it.
 */
@Internal
public interface Words extends Resource {
    /** An array without words. */
    Words NONE =
            new Words() {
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

    /** Brings a word into the processor's cache, where that is cheap. */
    default void prefetch(long index) {}

    default boolean isInFile() {
        return false;
    }

    static Words allocate(Placement placement, long count) {
        long bytes = count * Long.BYTES;
        Optional<Resource> share =
                bytes <= Integer.MAX_VALUE
                        ? placement.tiers().host().reserveFixed(Image.allocated(bytes))
                        : Optional.empty();
        return share.isPresent()
                ? new HostWords(placement, (int) bytes, share.get())
                : new FileWords(placement, bytes);
    }
}
