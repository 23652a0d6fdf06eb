package io.flinkgpu.core;

import java.util.function.BooleanSupplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.execution.CancelTaskException;

/**
 * Lets a long loop notice that its task has been cancelled. Flink checks for cancellation only
 * between two records, and here a record is a whole batch. The thread's interrupt flag is not
 * reliable, since a user's function may clear it.
 *
 * <p>Code that frees memory, or that spills the state of other tasks, must not call {@link #check}.
 */
@Internal
public final class Cancellation {
    private static final ThreadLocal<BooleanSupplier> CANCELLED =
            ThreadLocal.withInitial(() -> () -> false);

    private Cancellation() {}

    /**
     * Sets the flag that {@link #check} reads on the current thread: whether its task is cancelled.
     */
    public static void watch(BooleanSupplier cancelled) {
        CANCELLED.set(cancelled);
    }

    /**
     * Throws if the current thread's task has been cancelled. It takes a few nanoseconds, and does
     * nothing on a thread that has not called {@link #watch}.
     *
     * @throws CancelTaskException if the task has been cancelled
     */
    public static void check() {
        if (CANCELLED.get().getAsBoolean()) {
            throw new CancelTaskException();
        }
    }
}
