package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A chunk's {@link Image} together with its reservation in a {@link Budget}. It is
 * reference-counted: the chunk holds one reference, and so does each thread that reads or moves it.
 * Closing the last reference frees the memory.
 */
final class Copy implements Resource {
    private final TieredTable table;
    private final Image image;
    private final Budget budget;
    private final Scope owned = new Scope();
    private final AtomicInteger references = new AtomicInteger(1);

    /** Takes ownership of the image and of its reservation in the budget. */
    Copy(TieredTable table, Image image, Budget budget, Resource share) {
        this.table = table;
        this.image = image;
        this.budget = budget;
        owned.own(share);
        owned.own(table.placement().metrics().hold(image.tier(), image.footprint()));
        owned.own(image);
    }

    Image image() {
        return image;
    }

    Budget budget() {
        return budget;
    }

    Copy retain() {
        references.incrementAndGet();
        return this;
    }

    /** Takes a reference for an eviction, but only if the chunk holds the only other one. */
    boolean claim() {
        return references.compareAndSet(1, 2);
    }

    void evict() {
        table.placement().evict(table, this);
    }

    @Override
    public void close() {
        if (references.decrementAndGet() == 0) {
            owned.close();
        }
    }
}
