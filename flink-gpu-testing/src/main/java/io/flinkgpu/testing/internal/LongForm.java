package io.flinkgpu.testing.internal;

import io.flinkgpu.testing.TestEngine;
import org.apache.flink.annotation.Internal;

/**
 * Decides whether tests run every combination of their cases, or a selection that has each case at
 * least once and fits the time of CI.
 */
@Internal
public final class LongForm {
    private LongForm() {}

    /**
     * Returns the system property {@code flinkgpu.test.long}. By default it is true on the cudf
     * engine, and whenever {@code flinkgpu.test.seeds} is set.
     */
    public static boolean isOn() {
        String chosen = System.getProperty("flinkgpu.test.long");
        return chosen != null
                ? Boolean.parseBoolean(chosen)
                : System.getProperty("flinkgpu.test.seeds") != null
                        || TestEngine.name().equals("cudf");
    }
}
