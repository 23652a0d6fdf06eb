package io.flinkgpu.formats.decode;

import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Reports a malformed message. The source adds where the message is, such as its topic, partition
 * and offset.
 */
@Internal
public final class BadMessageException extends Exception {
    private static final long serialVersionUID = 1L;

    private final int index;

    BadMessageException(int index, String reason, @Nullable Throwable cause) {
        super(reason, cause);
        this.index = index;
    }

    /** Returns the message's index among those that were passed to the decoder. */
    public int index() {
        return index;
    }
}
