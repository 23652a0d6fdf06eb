package io.flinkgpu.state.checkpoint;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.function.ThrowingConsumer;

/**
 * Runs a bounded number of tasks at a time on a pool, and hands their results to a consumer in the
 * order of submission. The consumer runs on the one thread that uses this object. After a failure,
 * the tasks that were already submitted still run, and their results are dropped.
 */
final class OrderedWork<T> {
    private final ExecutorService pool;
    private final IntSupplier inFlight;
    private final ThrowingConsumer<T, IOException> consumer;
    private final Deque<Future<T>> running = new ArrayDeque<>();

    OrderedWork(
            ExecutorService pool, IntSupplier inFlight, ThrowingConsumer<T, IOException> consumer) {
        this.pool = pool;
        this.inFlight = inFlight;
        this.consumer = consumer;
    }

    /** Starts a task, after consuming the oldest results while as many as allowed are in flight. */
    void submit(Callable<T> task) throws IOException {
        while (running.size() >= inFlight.getAsInt()) {
            consumeOldest();
        }
        running.add(pool.submit(task));
    }

    /** Waits for all tasks, and consumes their results. */
    void finish() throws IOException {
        while (!running.isEmpty()) {
            consumeOldest();
        }
    }

    private void consumeOldest() throws IOException {
        try {
            // A result that is already there would not notice the interrupt.
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            consumer.accept(running.remove().get());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Work on table state was interrupted.");
        } catch (ExecutionException e) {
            ExceptionUtils.rethrowIOException(e.getCause());
        }
    }
}
