package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.plan.SourceColumns;
import io.flinkgpu.operators.plan.SourcePlan;
import java.time.Duration;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * How a source finds event times and makes watermarks: Flink's {@link WatermarkStrategy}, with an
 * expression for its timestamp assigner. Each partition has a watermark of its own. Immutable.
 */
@PublicEvolving
public final class GpuWatermarkStrategy {
    private final @Nullable Duration delay;
    private final @Nullable Expression time;
    private final @Nullable Duration idleness;
    private final WatermarkStrategy<GpuTable> alignment;

    private GpuWatermarkStrategy(
            @Nullable Duration delay,
            @Nullable Expression time,
            @Nullable Duration idleness,
            WatermarkStrategy<GpuTable> alignment) {
        this.delay = delay;
        this.time = time;
        this.idleness = idleness;
        this.alignment = alignment;
    }

    /** Windows close only when the input ends. */
    public static GpuWatermarkStrategy noWatermarks() {
        return new GpuWatermarkStrategy(null, null, null, WatermarkStrategy.noWatermarks());
    }

    /** For times that never fall within a partition. */
    public static GpuWatermarkStrategy forMonotonousTimestamps() {
        return forBoundedOutOfOrderness(Duration.ZERO);
    }

    /** For times that are at most this far behind the latest of their partition. */
    public static GpuWatermarkStrategy forBoundedOutOfOrderness(Duration delay) {
        checkArgument(
                !delay.isNegative(),
                "The out-of-orderness must not be negative, but is %s.",
                delay);
        return new GpuWatermarkStrategy(delay, null, null, WatermarkStrategy.noWatermarks());
    }

    /**
     * Takes the event time from the payload: a TIMESTAMP, a TIMESTAMP_LTZ or a BIGINT of
     * milliseconds. Without this it is the source's own, such as the Kafka timestamp.
     */
    public GpuWatermarkStrategy withTimestamps(Expression time) {
        return new GpuWatermarkStrategy(delay, requireNonNull(time), idleness, alignment);
    }

    /** Lets the watermark pass a partition that has been silent for this long. */
    public GpuWatermarkStrategy withIdleness(Duration timeout) {
        checkArgument(timeout.toMillis() > 0, "The idleness must be positive, but is %s.", timeout);
        return new GpuWatermarkStrategy(delay, time, timeout, alignment);
    }

    /** Pauses a partition that is this far ahead of the slowest of all sources in the group. */
    public GpuWatermarkStrategy withWatermarkAlignment(String group, Duration maxDrift) {
        return new GpuWatermarkStrategy(
                delay,
                time,
                idleness,
                WatermarkStrategy.<GpuTable>noWatermarks().withWatermarkAlignment(group, maxDrift));
    }

    SourcePlan plan(RowType schema, SourceColumns columns, JobOptions options) {
        Expr millis = time == null ? null : columns.bind(Exprs.epochMillis(time.resolve(schema)));
        // A further row may have the same time, so the watermark stays a millisecond short of it.
        return new SourcePlan(
                options,
                columns.paths(),
                millis,
                delay == null ? null : delay.plusMillis(1),
                Duration.ZERO,
                idleness);
    }

    /** What Flink is told. It makes no watermarks, since a table has no one timestamp. */
    WatermarkStrategy<GpuTable> forFlink() {
        return alignment;
    }
}
