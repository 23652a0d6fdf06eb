package io.flinkgpu.core.engine.cudf;

import ai.rapids.cudf.NvtxColor;
import ai.rapids.cudf.NvtxRange;
import io.flinkgpu.core.profile.StageClock;

/** Shows the stages of operators to NVIDIA's profilers. */
final class Nvtx {
    /** cuDF reads this once, and else drops all ranges. */
    private static final String ENABLED = "ai.rapids.cudf.nvtx.enabled";

    /** A profiler names its library here for the program that it starts. */
    private static final String PROFILER = "NVTX_INJECTION64_PATH";

    private Nvtx() {}

    /** Called once cuDF is loaded, and before its first range. */
    static void startIfProfiled() {
        if (System.getenv(PROFILER) != null && System.getProperty(ENABLED) == null) {
            System.setProperty(ENABLED, "true");
        }
        if (Boolean.getBoolean(ENABLED)) {
            StageClock.markWith(label -> new NvtxRange(label, NvtxColor.GREEN)::close);
        }
    }
}
