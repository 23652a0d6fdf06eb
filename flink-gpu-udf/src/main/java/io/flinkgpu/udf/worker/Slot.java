package io.flinkgpu.udf.worker;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.util.function.LongFunction;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.jspecify.annotations.Nullable;

/**
 * The memory of one call at a time: it holds the arguments, and then the result. It only grows. The
 * worker keeps it mapped until a request names another region for the slot.
 */
final class Slot implements Resource {
    private static final long MIN_BYTES = 2 << 20;

    private final int number;
    private final LongFunction<Region> regions;
    private final Scope outgrown = new Scope();
    private @Nullable Region region;

    Slot(int number, LongFunction<Region> regions) {
        this.number = number;
        this.regions = regions;
    }

    /** The slot's region, which is a new one if it was smaller. */
    Region withRoom(long bytes) {
        checkState(
                bytes <= Integer.MAX_VALUE,
                "A batch of %s bytes is too large for a Python function; the limit is 2 GiB.",
                bytes);
        if (region == null || region.size() < bytes) {
            Region larger = regions.apply(Math.max(MIN_BYTES, Long.highestOneBit(bytes) << 1));
            if (region != null) {
                outgrown.own(region);
            }
            region = larger;
        }
        return region;
    }

    /** A request that names the slot and its region. */
    ObjectNode request(String operation) {
        return Worker.request(operation)
                .put("slot", number)
                .set("region", requireNonNull(region).description());
    }

    /** Once the worker has answered, it no longer maps an earlier region. */
    Region answered() {
        outgrown.close();
        return requireNonNull(region);
    }

    @Override
    public void close() {
        if (region != null) {
            outgrown.own(region);
            region = null;
        }
        outgrown.close();
    }
}
