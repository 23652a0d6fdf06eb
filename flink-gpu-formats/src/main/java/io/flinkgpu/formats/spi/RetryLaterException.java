package io.flinkgpu.formats.spi;

import java.time.Duration;
import org.apache.flink.annotation.Internal;

/**
 * A format cannot yet tell whether a message is good or bad. The source keeps the batch and decodes
 * it again after a delay, during which its task answers checkpoints.
 */
@Internal
public final class RetryLaterException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final Duration delay;

    public RetryLaterException(String reason, Duration delay) {
        super(reason);
        this.delay = delay;
    }

    public Duration delay() {
        return delay;
    }
}
