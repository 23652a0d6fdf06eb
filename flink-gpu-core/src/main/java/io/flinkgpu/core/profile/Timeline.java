package io.flinkgpu.core.profile;

import io.flinkgpu.core.resource.Resource;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One thread's way through operators and stages. Each change books the time since the last one, so
 * no moment counts twice.
 */
final class Timeline {
    private static final ThreadLocal<Timeline> OF_THREAD = ThreadLocal.withInitial(Timeline::new);

    private @Nullable StageClock clock;
    private Stage stage = Stage.WAIT;
    private long since;

    /** How long Flink has had the thread wait for input or for room, in any stage. */
    private LongSupplier blockedMillis = () -> 0;

    private long blockedBefore;

    static Timeline current() {
        return OF_THREAD.get();
    }

    /** From now on, this clock has the time that no other claims. */
    void lead(StageClock leader, Stage outside, LongSupplier blocked) {
        // Since the last leader, the thread has only been opening operators.
        clock = null;
        change(leader, outside);
        blockedMillis = blocked;
        blockedBefore = blocked.getAsLong();
    }

    /** From now on, time that no clock claims does not count. */
    void dropLead() {
        change(null, Stage.WAIT);
    }

    /** A thread that works for no operator counts nothing. */
    Resource enter(Stage next) {
        return clock == null ? () -> {} : enter(clock, next);
    }

    Resource enter(StageClock nextClock, Stage next) {
        StageClock outerClock = clock;
        Stage outer = stage;
        change(nextClock, next);
        Resource range = nextClock.mark(next);
        return () -> {
            range.close();
            change(outerClock, outer);
        };
    }

    private void change(@Nullable StageClock nextClock, Stage next) {
        long now = System.nanoTime();
        long blocked = blockedMillis.getAsLong();
        if (clock != null) {
            clock.book(stage, now - since, TimeUnit.MILLISECONDS.toNanos(blocked - blockedBefore));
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
