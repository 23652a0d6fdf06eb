package io.flinkgpu.formats.decode;

import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** A message that the format refuses. The source adds where in Kafka it is. */
@Internal
public final class BadMessageException extends Exception {
    private static final long serialVersionUID = 1L;

    private final int index;

    public BadMessageException(int index, String reason, @Nullable Throwable cause) {
        super(reason, cause);
        this.index = index;
    }

    /** The message's place in its batch. */
    public int index() {
        return index;
    }
}
