package io.flinkgpu.core.profile;

import io.flinkgpu.core.resource.Resource;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Tracks which operator and stage one thread is in. Each change adds the time since the previous
 * change to the {@link StageClock} that was current, so no time is counted twice. Each thread has
 * its own instance.
 */
final class ThreadStageTracker {
    private static final ThreadLocal<ThreadStageTracker> OF_THREAD =
            ThreadLocal.withInitial(ThreadStageTracker::new);

    private @Nullable StageClock clock;
    private Stage stage = Stage.WAIT;
    private long since;

    /** The total time for which Flink has reported the task as idle or back-pressured. */
    private LongSupplier blockedMillis = () -> 0;

    private long blockedBefore;

    static ThreadStageTracker current() {
        return OF_THREAD.get();
    }

    /** Sets the clock and the stage that get the time outside all entered stages. */
    void setDefaultClock(StageClock defaultClock, Stage defaultStage, LongSupplier blocked) {
        // The time since the previous default clock was set went into opening operators, and is not
        // counted.
        clock = null;
        change(defaultClock, defaultStage);
        blockedMillis = blocked;
        blockedBefore = blocked.getAsLong();
    }

    /** Stops counting the time outside all entered stages. */
    void clearDefaultClock() {
        change(null, Stage.WAIT);
    }

    /** Enters a stage of the current operator, or does nothing if there is none. */
    Resource enter(Stage next) {
        return clock == null ? () -> {} : enter(clock, next);
    }

    Resource enter(StageClock nextClock, Stage next) {
        StageClock outerClock = clock;
        Stage outer = stage;
        change(nextClock, next);
        Resource range = nextClock.openProfilerRange(next);
        return () -> {
            range.close();
            change(outerClock, outer);
        };
    }

    private void change(@Nullable StageClock nextClock, Stage next) {
        long now = System.nanoTime();
        long blocked = blockedMillis.getAsLong();
        if (clock != null) {
            clock.addTime(
                    stage, now - since, TimeUnit.MILLISECONDS.toNanos(blocked - blockedBefore));
        }
        if (nextClock != null) {
            nextClock.begin(next, now);
        }
        clock = nextClock;
        stage = next;
        since = now;
        blockedBefore = blocked;
    }
}
