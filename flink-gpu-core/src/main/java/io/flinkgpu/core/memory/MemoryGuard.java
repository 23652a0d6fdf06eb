package io.flinkgpu.core.memory;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Sees work through when the device is full: it spills, retries, and then runs the work in parts.
 * All device memory is allocated within such work, which must have no effect but its result.
 *
 * <p>Two rules make sure that a part finds room, whatever other tasks hold. Between pieces of work,
 * tables never take the last quarter of the device: a result that would is moved to the heap. And a
 * part runs alone, so that no other thread has temporaries in that quarter.
 *
 * <p>Work ends by waiting for its stream. So any thread may read or free its result.
 */
@Internal
public final class MemoryGuard {
    private static final int RESERVED_SHARE = 4;

    /** Work on the rows from {@code from} up to {@code to}, whose result is on the heap. */
    public interface Part<T> {
        T run(int from, int to);
    }

    private final DeviceMemory memory;
    private final Runnable synchronize;
    private final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    private final List<Spiller> spillers = new CopyOnWriteArrayList<>();
    private final AtomicLong exhaustions = new AtomicLong();
    private final AtomicLong splits = new AtomicLong();
    private volatile @Nullable BooleanSupplier faults;

    /** Set only under the write lock. */
    private boolean lastChance;

    public MemoryGuard(DeviceMemory memory, Runnable synchronize) {
        this.memory = memory;
        this.synchronize = synchronize;
    }

    public DeviceMemory memory() {
        return memory;
    }

    /** Asks the spiller for memory until the result is closed. */
    public Resource register(Spiller spiller) {
        spillers.add(spiller);
        return () -> spillers.remove(spiller);
    }

    public boolean hasSpillers() {
        return !spillers.isEmpty();
    }

    /** How often an allocation has failed. */
    public long exhaustions() {
        return exhaustions.get();
    }

    /** How often rows were too many to be worked on at once. */
    public long splits() {
        return splits.get();
    }

    /**
     * Runs work beside that of other threads. Empty if it does not fit, even after spilling.
     *
     * @param toHeap copies a result that may not stay on the device; this then closes the original
     */
    public <T extends Resource> Optional<T> attempt(Supplier<T> work, UnaryOperator<T> toHeap) {
        return shared(work, result -> Optional.of(toHeap.apply(result)));
    }

    /** The same, for a result that is of use only on the device. */
    public <T extends Resource> Optional<T> attempt(Supplier<T> work) {
        return shared(work, result -> Optional.empty());
    }

    private <T extends Resource> Optional<T> shared(
            Supplier<T> work, Function<T, Optional<T>> whenCrowded) {
        if (lock.getReadHoldCount() > 0 || lock.isWriteLockedByCurrentThread()) {
            // Within other work, which is retried as a whole.
            return Optional.of(work.get());
        }
        lock.readLock().lock();
        try {
            Optional<T> result = spillingAndRetrying(work);
            if (result.isEmpty()) {
                return result;
            }
            try {
                if (leavesReserve()) {
                    return result;
                }
            } catch (RuntimeException | Error e) {
                result.get().close();
                throw e;
            }
            try (T crowding = result.get()) {
                return whenCrowded.apply(crowding);
            }
        } finally {
            lock.readLock().unlock();
        }
    }

    /**
     * Runs work that must not be repeated, such as a user's function, beside that of other threads.
     * All that it can count on is a share of the last quarter.
     *
     * @throws IllegalStateException naming the options, if it does not fit
     */
    public <T> T unrepeated(Callable<T> work) throws Exception {
        lock.readLock().lock();
        try (Resource stage = Stage.GPU.enter()) {
            return work.call();
        } catch (RuntimeException | OutOfMemoryError e) {
            if (!memory.isExhaustion(e)) {
                throw e;
            }
            exhaustions.incrementAndGet();
            throw new IllegalStateException(
                    String.format(
                            "The device is full, and a function is never called again for the same"
                                    + " rows. Lower %s or %s.",
                            GpuOptions.BATCH_MAX_ROWS.key(), GpuOptions.STATE_DEVICE_SIZE.key()),
                    e);
        } finally {
            lock.readLock().unlock();
            synchronize.run();
        }
    }

    /** Runs work while no other does. Its result is on the heap. Empty if it does not fit. */
    public <T> Optional<T> alone(Supplier<T> work) {
        lock.writeLock().lock();
        try {
            Optional<T> result = spillingAndRetrying(work);
            if (result.isEmpty()) {
                splits.incrementAndGet();
            }
            return result;
        } finally {
            lock.writeLock().unlock();
        }
    }

    /**
     * The same, for work that cannot be divided.
     *
     * @throws IllegalStateException naming the option, if it does not fit
     */
    public <T> T require(Supplier<T> work) {
        lock.writeLock().lock();
        lastChance = true;
        try {
            return spillingAndRetrying(work).orElseThrow(this::tooSmall);
        } finally {
            lastChance = false;
            lock.writeLock().unlock();
        }
    }

    /** Runs work on all rows, alone and in parts that are halved until they fit. In order. */
    public <T> List<T> inParts(int rows, Part<T> work) {
        List<T> results = new ArrayList<>();
        int size = rows;
        for (int done = 0; done < rows || results.isEmpty(); ) {
            int from = done;
            int to = from + Math.min(size, rows - from);
            Supplier<T> part = () -> work.run(from, to);
            Optional<T> result = to - from > 1 ? alone(part) : Optional.of(require(part));
            if (result.isPresent()) {
                results.add(result.get());
                done = to;
            } else {
                size = (to - from + 1) / 2;
            }
        }
        return results;
    }

    private <T> Optional<T> spillingAndRetrying(Supplier<T> work) {
        Optional<T> result = once(work);
        if (result.isEmpty() && spill(memory.limit() / RESERVED_SHARE) > 0) {
            result = once(work);
        }
        return result.isEmpty() && spill(Long.MAX_VALUE) > 0 ? once(work) : result;
    }

    private <T> Optional<T> once(Supplier<T> work) {
        try (Resource stage = Stage.GPU.enter()) {
            T result = work.get();
            synchronize.run();
            return Optional.of(result);
        } catch (RuntimeException | OutOfMemoryError e) {
            if (!(e instanceof InjectedExhaustion || memory.isExhaustion(e))) {
                throw e;
            }
            exhaustions.incrementAndGet();
            synchronize.run();
            return Optional.empty();
        }
    }

    /**
     * Whether so many more bytes may stay on the device without spilling. It suits work that the
     * host can do too.
     */
    public boolean hasRoomFor(long bytes) {
        return bytes <= mostBetweenWork() - memory.used();
    }

    private long mostBetweenWork() {
        return memory.limit() - memory.limit() / RESERVED_SHARE;
    }

    private boolean leavesReserve() {
        long most = mostBetweenWork();
        long excess = memory.used() - most;
        if (excess > 0) {
            spill(excess);
        }
        return excess <= 0 || memory.used() <= most;
    }

    private long spill(long bytes) {
        long freed = 0;
        for (Spiller spiller : spillers) {
            freed += freed < bytes ? spiller.spill(bytes - freed) : 0;
        }
        return freed;
    }

    private IllegalStateException tooSmall() {
        return new IllegalStateException(
                String.format(
                        "The device has no room to work on a single row, although state was"
                            + " spilled: %,d of its %,d bytes are in use. Raise %s, or free what"
                            + " other processes hold on the GPU.",
                        memory.used(), memory.limit(), GpuOptions.DEVICE_MEMORY.key()));
    }

    /**
     * For tests: until the result is closed, an allocation fails whenever the supplier says so,
     * unless that would fail the job.
     */
    public Resource inject(BooleanSupplier failures) {
        faults = failures;
        return () -> faults = null;
    }

    /** An engine calls this at each allocation of device memory. */
    public void onAllocation() {
        BooleanSupplier failures = faults;
        if (failures != null && !lastChance && failures.getAsBoolean()) {
            throw new InjectedExhaustion();
        }
    }

    private static final class InjectedExhaustion extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }
}
