package io.flinkgpu.core.engine.cudf;

import ai.rapids.cudf.NvtxColor;
import ai.rapids.cudf.NvtxRange;
import io.flinkgpu.core.profile.StageClock;

/** Marks the stages of operators as NVTX ranges, which NVIDIA's profilers show. */
final class Nvtx {
    /** cuDF reads this system property once, and drops all ranges unless it is true. */
    private static final String ENABLED = "ai.rapids.cudf.nvtx.enabled";

    /** A profiler sets this environment variable for the program that it starts. */
    private static final String PROFILER = "NVTX_INJECTION64_PATH";

    private Nvtx() {}

    /**
     * Turns the ranges on if a profiler is attached or the property is set. Call this after cuDF is
     * loaded and before its first range.
     */
    static void startIfProfiled() {
        if (System.getenv(PROFILER) != null && System.getProperty(ENABLED) == null) {
            System.setProperty(ENABLED, "true");
        }
        if (Boolean.getBoolean(ENABLED)) {
            StageClock.setProfiler(label -> new NvtxRange(label, NvtxColor.GREEN)::close);
        }
    }
}
