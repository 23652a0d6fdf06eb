package io.flinkgpu.testing.process;

import java.time.Duration;
import java.util.concurrent.Callable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.time.Deadline;

/** Polls a condition that another thread or process makes true, and fails on a timeout. */
@Internal
public final class Await {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private Await() {}

    public static void until(String what, Callable<Boolean> condition) throws Exception {
        until(what, TIMEOUT, Duration.ofMillis(20), condition);
    }

    public static void until(
            String what, Duration timeout, Duration pause, Callable<Boolean> condition)
            throws Exception {
        Deadline deadline = Deadline.fromNow(timeout);
        while (!condition.call()) {
            if (!deadline.hasTimeLeft()) {
                throw new AssertionError("Timed out waiting until " + what + ".");
            }
            Thread.sleep(pause.toMillis());
        }
    }
}
