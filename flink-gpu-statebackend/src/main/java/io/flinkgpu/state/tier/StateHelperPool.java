package io.flinkgpu.state.tier;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.FlinkRuntimeException;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;

/**
 * The thread pool that reads, compresses, verifies and copies pieces for all tasks of a
 * TaskManager. {@link SharedTiers} creates it, and shuts it down when the last state closes.
 */
final class StateHelperPool {
    static final int THREADS = Math.min(32, Runtime.getRuntime().availableProcessors());

    /** The threads that share one copy. More would not fill memory any faster. */
    private static final int COPIERS = Math.min(4, THREADS);

    private final ExecutorService pool;

    StateHelperPool() {
        ThreadFactory named = new ExecutorThreadFactory("gpu-state-helper");
        pool =
                Executors.newFixedThreadPool(
                        THREADS,
                        work -> {
                            Thread thread = named.newThread(work);
                            // The thread may outlive the job that happened to start it.
                            thread.setContextClassLoader(StateHelperPool.class.getClassLoader());
                            return thread;
                        });
    }

    /** Runs work on the pool. The work must not wait for another thread. */
    <T> CompletableFuture<T> supply(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, pool);
    }

    /** Runs steps in any order and on several threads. */
    CompletableFuture<Void> runAll(List<Runnable> steps) {
        Queue<Runnable> left = new ConcurrentLinkedQueue<>(steps);
        Runnable worker =
                () -> {
                    for (Runnable step = left.poll(); step != null; step = left.poll()) {
                        step.run();
                    }
                };
        return all(
                Stream.generate(() -> CompletableFuture.runAsync(worker, pool))
                        .limit(COPIERS)
                        .toList());
    }

    /** Returns a future that completes once all of these have, even if some of them fail. */
    static CompletableFuture<Void> all(List<? extends CompletableFuture<?>> futures) {
        return CompletableFuture.allOf(futures.toArray(CompletableFuture[]::new));
    }

    /** Waits for a result, ignoring interrupts, and rethrows what the work threw. */
    static <T> T await(CompletableFuture<T> future) {
        try {
            return future.join();
        } catch (CompletionException e) {
            ExceptionUtils.rethrow(ExceptionUtils.stripCompletionException(e));
            throw e;
        }
    }

    /**
     * Throws if the thread was interrupted, to end long work of a task that is being cancelled.
     * Flink would otherwise consider the task stuck, and kill its TaskManager.
     */
    static void checkNotInterrupted() {
        if (Thread.currentThread().isInterrupted()) {
            throw new FlinkRuntimeException("Work on table state was interrupted.");
        }
    }

    /**
     * Waits for work to end and ignores its outcome. Call it before freeing memory or a backend
     * that the work uses.
     */
    static void awaitEnd(CompletableFuture<?> future) {
        future.handle((result, failure) -> true).join();
    }

    void shutDown() {
        pool.shutdown();
    }
}
