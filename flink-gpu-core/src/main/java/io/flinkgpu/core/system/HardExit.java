package io.flinkgpu.core.system;

import java.time.Duration;
import org.apache.flink.annotation.Internal;

/**
 * Ends the process without running the exit handlers of native libraries, which can hang after a
 * fatal GPU error. {@link Runtime#halt} does not help, since it runs those handlers too.
 */
@Internal
public final class HardExit {
    /** The time left to other shutdown hooks. It is less than the 5 s after which Flink halts. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    private HardExit() {}

    /** Registers a shutdown hook that ends the process with status 1 after the grace period. */
    public static void onShutdown() {
        Runtime.getRuntime().addShutdownHook(new Thread(HardExit::exit, "flink-gpu-exit"));
    }

    private static void exit() {
        try {
            Thread.sleep(GRACE.toMillis());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        Libc._exit(1);
    }
}
