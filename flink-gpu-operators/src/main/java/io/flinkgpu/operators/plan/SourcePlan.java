package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.runtime.JobOptions;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The columns and watermarks that a job needs from a source. The source emits tables of the event
 * time, a BIGINT, followed by the columns at {@code paths}.
 *
 * @param paths the columns and nested fields that the job reads. The list grows while the job is
 *     built, so a source must not read it before it runs.
 * @param time the event time, over the columns at {@code paths}; null for the source's own
 *     timestamp
 * @param lag how far a partition's watermark is behind its latest event time; null for no
 *     watermarks
 * @param interval the minimum time between two watermarks, and before the first
 * @param idleness how long a partition may be without rows before it stops holding back the
 *     watermark; null for no timeout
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
