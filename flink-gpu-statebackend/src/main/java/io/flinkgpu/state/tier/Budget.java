package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** The bytes that state may take in one kind of memory, and the copies there from cold to hot. */
@Internal
public final class Budget {
    private final long limit;
    private final Set<Copy> copies = new LinkedHashSet<>();
    private long used;
    private long peak;

    /** The part of {@code used} that cannot be evicted. */
    private long fixed;

    Budget(long limit) {
        this.limit = limit;
    }

    public long limit() {
        return limit;
    }

    public synchronized long used() {
        return used;
    }

    public synchronized long peak() {
        return peak;
    }

    /** Takes bytes until the result is closed, and evicts for them. Empty if that did not help. */
    Optional<Resource> reserve(long bytes) {
        do {
            synchronized (this) {
                if (bytes > limit - fixed) {
                    return Optional.empty();
                } else if (bytes <= limit - used) {
                    used += bytes;
                    peak = Math.max(peak, used);
                    return Optional.of(() -> release(bytes));
                }
            }
        } while (evictColdest() > 0);
        return Optional.empty();
    }

    /** The same for memory that cannot be evicted, which gets three quarters at most. */
    Optional<Resource> reserveFixed(long bytes) {
        if (!mayFix(bytes)) {
            return Optional.empty();
        }
        Optional<Resource> share = reserve(bytes);
        synchronized (this) {
            if (share.isEmpty() || !mayFix(bytes)) {
                share.ifPresent(Resource::close);
                return Optional.empty();
            }
            fixed += bytes;
        }
        return Optional.of(() -> releaseFixed(bytes));
    }

    private synchronized boolean mayFix(long bytes) {
        return fixed + bytes <= limit - limit / 4;
    }

    private synchronized void release(long bytes) {
        used -= bytes;
    }

    private synchronized void releaseFixed(long bytes) {
        fixed -= bytes;
        used -= bytes;
    }

    /** Moves the coldest copy that nobody uses a tier down, and returns its size or else 0. */
    long evictColdest() {
        try (Copy victim = claimColdest()) {
            if (victim == null) {
                return 0;
            }
            victim.evict();
            return victim.image().footprint();
        }
    }

    private synchronized @Nullable Copy claimColdest() {
        for (Copy copy : copies) {
            if (copy.claim()) {
                return copy;
            }
        }
        return null;
    }

    /** Makes a copy the hottest. */
    synchronized void touch(Copy copy) {
        copies.remove(copy);
        copies.add(copy);
    }

    synchronized void forget(Copy copy) {
        copies.remove(copy);
    }
}
