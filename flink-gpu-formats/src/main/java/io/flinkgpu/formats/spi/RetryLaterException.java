package io.flinkgpu.formats.spi;

import java.time.Duration;
import org.apache.flink.annotation.Internal;

/**
 * Thrown when a format cannot yet tell whether a message is valid, as when a schema registry does
 * not know a new schema yet. The source keeps the batch and decodes it again after {@link
 * #delay()}, and its task takes checkpoints meanwhile.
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
