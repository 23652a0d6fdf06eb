package io.flinkgpu.core.system;

import java.time.Duration;
import org.apache.flink.annotation.Internal;

/**
 * Ends the process without its native libraries' exit handlers, which can hang once the GPU has had
 * a fatal error. {@link Runtime#halt} would run them too.
 */
@Internal
public final class HardExit {
    /** For the other shutdown hooks, and less than the 5 s after which Flink halts. */
    private static final Duration GRACE = Duration.ofSeconds(2);

    private HardExit() {}

    /** Takes effect when the JVM begins to shut down. The status is then 1. */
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
