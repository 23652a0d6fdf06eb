package io.flinkgpu.udf.worker;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.util.function.LongFunction;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.jspecify.annotations.Nullable;

/**
 * The shared memory for one call at a time: it holds the arguments, and then the result. Its {@link
 * PythonWorker} owns and closes it.
 *
 * <p>A slot grows by replacing its {@link SharedMemoryRegion} with a larger one, and never shrinks.
 * The Python process keeps a region mapped until a request names another one for the slot, so a
 * replaced region is freed only after the next reply.
 */
final class CallSlot implements Resource {
    private static final long MIN_BYTES = 2 << 20;

    private final int number;
    private final LongFunction<SharedMemoryRegion> allocator;
    private final Scope replacedRegions = new Scope();
    private @Nullable SharedMemoryRegion region;

    CallSlot(int number, LongFunction<SharedMemoryRegion> allocator) {
        this.number = number;
        this.allocator = allocator;
    }

    /**
     * Returns the slot's region, after replacing it with an empty larger one if it has fewer bytes.
     */
    SharedMemoryRegion ensureCapacity(long bytes) {
        checkState(
                bytes <= Integer.MAX_VALUE,
                "A batch of %s bytes is too large for a Python function; the limit is 2 GiB.",
                bytes);
        if (region == null || region.size() < bytes) {
            SharedMemoryRegion larger =
                    allocator.apply(Math.max(MIN_BYTES, Long.highestOneBit(bytes) << 1));
            if (region != null) {
                replacedRegions.own(region);
            }
            region = larger;
        }
        return region;
    }

    /** Returns a request for the worker that names this slot and its current region. */
    ObjectNode request(String operation) {
        return PythonWorker.request(operation)
                .put("slot", number)
                .set("region", requireNonNull(region).description());
    }

    /**
     * Frees the replaced regions, and returns the current one. Call it only once the worker has
     * replied, since it may map a replaced region until then.
     */
    SharedMemoryRegion regionAfterReply() {
        replacedRegions.close();
        return requireNonNull(region);
    }

    @Override
    public void close() {
        if (region != null) {
            replacedRegions.own(region);
            region = null;
        }
        replacedRegions.close();
    }
}
