package io.flinkgpu.udf.substrait;

import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * What a plan's caller has chosen.
 *
 * @param filters whether extended expressions are a filter, and no projection
 */
@Internal
public record Choices(
        @Nullable Function<KeyedGpuStream, WindowedGpuStream> window,
        @Nullable String uid,
        boolean allowsCode,
        boolean filters) {}
