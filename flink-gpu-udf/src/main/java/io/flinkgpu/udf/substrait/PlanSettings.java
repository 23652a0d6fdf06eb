package io.flinkgpu.udf.substrait;

import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The settings that a caller has made on a {@code SubstraitPlan}.
 *
 * @param window assigns the windows of the plan's aggregate
 * @param uid the uid of the plan's aggregate
 * @param allowsCode whether embedded Python functions may run
 * @param asFilter whether an extended expression is applied as a filter, and not as a projection
 */
@Internal
public record PlanSettings(
        @Nullable Function<KeyedGpuStream, WindowedGpuStream> window,
        @Nullable String uid,
        boolean allowsCode,
        boolean asFilter) {}
