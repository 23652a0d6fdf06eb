package io.flinkgpu.core.function;

import org.apache.flink.annotation.Internal;
import org.apache.flink.util.FlinkRuntimeException;

/** The failure of a user's function, whose message is complete and needs no further context. */
@Internal
public final class FunctionException extends FlinkRuntimeException {
    private static final long serialVersionUID = 1L;

    public FunctionException(String message) {
        super(message);
    }

    public FunctionException(String message, Throwable cause) {
        super(message, cause);
    }
}
