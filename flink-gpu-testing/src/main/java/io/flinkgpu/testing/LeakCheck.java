package io.flinkgpu.testing;

import io.flinkgpu.core.runtime.Engines;
import java.time.Duration;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.time.Deadline;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Fails a JUnit test that leaks device, pinned or Arrow memory. JUnit finds it if extension
 * auto-detection is on; otherwise use {@code @ExtendWith}. Tests must run one at a time.
 */
@PublicEvolving
public final class LeakCheck implements BeforeEachCallback, AfterEachCallback {
    /**
     * How long to wait for memory to be freed. A job reports its end before its tasks have closed
     * their operators.
     */
    private final Duration grace;

    private long bytesBefore;
    private boolean stateWasOpen;

    public LeakCheck() {
        this(Duration.ofSeconds(15));
    }

    LeakCheck(Duration grace) {
        this.grace = grace;
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        bytesBefore = bytesHeld();
        stateWasOpen = isStateOpen();
    }

    @Override
    public void afterEach(ExtensionContext context) throws InterruptedException {
        Deadline deadline = Deadline.fromNow(grace);
        while (bytesHeld() > bytesBefore || (!stateWasOpen && isStateOpen())) {
            if (!deadline.hasTimeLeft()) {
                throw new AssertionError(
                        String.format(
                                "The test leaked %d bytes%s: %s",
                                bytesHeld() - bytesBefore,
                                isStateOpen() ? " and left table state open" : "",
                                Engines.started().stream()
                                        .map(
                                                engine ->
                                                        engine.name()
                                                                + " holds "
                                                                + engine.metrics().memoryUse())
                                        .toList()));
            }
            Thread.sleep(10);
        }
    }

    private static boolean isStateOpen() {
        return Engines.started().stream().anyMatch(engine -> engine.memory().guard().hasSpillers());
    }

    private static long bytesHeld() {
        return Engines.started().stream()
                .map(engine -> engine.metrics().memoryUse())
                .mapToLong(use -> use.tableBytes() + use.hostBytes())
                .sum();
    }
}
