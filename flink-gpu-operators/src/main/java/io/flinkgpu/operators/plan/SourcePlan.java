package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.runtime.JobOptions;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * What a job asks of a source. The source emits tables of the event time, a BIGINT, and then the
 * columns at {@code paths}.
 *
 * @param paths the columns and nested fields that the job reads. The list grows while the job is
 *     built, so a source reads it only once it runs.
 * @param time the event time, over the columns at {@code paths}; null for the source's own
 * @param lag how far a partition's watermark is behind its latest time; null for no watermarks
 * @param interval the least time between two watermarks, and before the first
 * @param idleness how long a partition may be silent and still hold the watermark; null for ever
 */
@Internal
public record SourcePlan(
        JobOptions options,
        List<List<Integer>> paths,
        @Nullable Expr time,
        @Nullable Duration lag,
        Duration interval,
        @Nullable Duration idleness)
        implements Serializable {}
