package io.flinkgpu.operators.window;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.operators.plan.Relation;
import java.io.Serializable;
import java.time.Duration;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.runtime.util.TimeWindowUtil;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.TimestampType;

/**
 * Windows that end every {@code step}. A window is known by its last millisecond, on the clocks of
 * the zone. Lengths are in milliseconds.
 *
 * @param cumulative whether they grow from a common start up to the size, where others have the
 *     size
 * @param offset a time at which one starts
 * @param restoresWatermark whether those that had closed stay closed after a restore
 */
@Internal
public record Windows(
        long size,
        long step,
        boolean cumulative,
        long offset,
        ZoneId zone,
        Assignment assignment,
        boolean restoresWatermark)
        implements Serializable {
    /** How a row comes into its windows. */
    public enum Assignment {
        EVENT_TIME,
        /** By the clock of the subtask that has its key, so that it is never late. */
        PROCESSING_TIME,
        /** Its time is the last millisecond of its one window. */
        ATTACHED
    }

    /** No zone is further from UTC. */
    private static final long MAX_SHIFT = Duration.ofHours(20).toMillis();

    public static Windows tumble(Duration size, Duration offset) {
        return of(size, size, false, offset);
    }

    /**
     * A window for each millisecond on a zone's clocks, for operators whose windows are known by
     * their rows alone.
     */
    public static Windows clock(ZoneId zone) {
        return tumble(Duration.ofMillis(1), Duration.ZERO).in(zone);
    }

    public static Windows hop(Duration size, Duration slide, Duration offset) {
        return of(size, slide, false, offset);
    }

    public static Windows cumulate(Duration maxSize, Duration step, Duration offset) {
        Windows windows = of(maxSize, step, true, offset);
        if (windows.size % windows.step != 0) {
            throw new ValidationException(
                    String.format(
                            "A cumulating window's size must be a multiple of its step, but they"
                                    + " are %s and %s.",
                            maxSize, step));
        }
        return windows;
    }

    private static Windows of(Duration size, Duration step, boolean cumulative, Duration offset) {
        for (Duration length : List.of(size, step)) {
            if (length.toMillis() <= 0
                    || Stream.of(length, offset)
                            .anyMatch(time -> time.toNanosPart() % 1_000_000 != 0)) {
                throw new ValidationException(
                        String.format(
                                "A window needs a positive size and an offset in whole"
                                        + " milliseconds, but got %s and %s.",
                                length, offset));
            }
        }
        long period = (cumulative ? size : step).toMillis();
        return new Windows(
                size.toMillis(),
                step.toMillis(),
                cumulative,
                Math.floorMod(offset.toMillis(), period),
                ZoneOffset.UTC,
                Assignment.EVENT_TIME,
                false);
    }

    public Windows in(ZoneId other) {
        return new Windows(size, step, cumulative, offset, other, assignment, restoresWatermark);
    }

    public Windows by(Assignment other) {
        return new Windows(size, step, cumulative, offset, zone, other, restoresWatermark);
    }

    /**
     * These windows for an operator that Flink builds from a window table function, and that
     * aggregates, ranks or deduplicates. Only such an operator checkpoints its watermark.
     */
    public Windows restoringWatermark() {
        return new Windows(size, step, cumulative, offset, zone, assignment, true);
    }

    /** These windows' size as the gap of sessions. */
    public Sessions asSessions() {
        return new Sessions(size, zone, byClock(), restoresWatermark);
    }

    /** Whether they go by processing time. */
    public boolean byClock() {
        return assignment == Assignment.PROCESSING_TIME;
    }

    /** Whether a row may be in another number of windows than one. */
    boolean isSliced() {
        return size != step && assignment != Assignment.ATTACHED;
    }

    /**
     * Whether Flink merges the slices of a window from the latest back, as its HOP function does.
     */
    boolean mergesLatestSliceFirst() {
        return restoresWatermark && !cumulative;
    }

    private long period() {
        return cumulative ? size : step;
    }

    /** An instant in milliseconds, on the zone's clocks. */
    public Expr local(Expr instant) {
        return TimeExprs.isUtc(zone) || assignment == Assignment.ATTACHED
                ? instant
                : Exprs.epochMillis(
                        TimeExprs.toLocal(
                                TimeExprs.timestamp(instant, new LocalZonedTimestampType(3)),
                                zone));
    }

    long local(long instant) {
        return TimeWindowUtil.toUtcTimestampMills(instant, zone);
    }

    /**
     * Each row once for each of its windows, which is one more column. A row whose time, a BIGINT,
     * is NULL has none.
     */
    public Relation assign(Relation input, Expr time) {
        int width = input.schema().getFieldCount();
        Relation rows = input.withColumn(local(time));
        List<String> names = rows.schema().getFieldNames();
        Expr local = Exprs.column(rows.schema(), width);
        Expr window = firstOf(local);
        if (isSliced()) {
            rows = rows.repeat(count(window, lastOf(local)), false);
            window = nth(window, Exprs.column(rows.schema(), width + 2));
        } else {
            rows = rows.filter(Exprs.isNotNull(local));
        }
        List<Expr> columns = new ArrayList<>(Exprs.columns(input.schema()));
        columns.add(window);
        return rows.select(names, columns);
    }

    /** The first window to end at or after a local time. */
    Expr firstOf(Expr time) {
        return TimeExprs.plus(
                TimeExprs.floor(TimeExprs.plus(time, -offset - size), step),
                offset + size + step - 1);
    }

    long firstOf(long time) {
        return time + Math.floorMod(offset + size - 1 - time, step);
    }

    /** The last window to start at or before a local time. In a gap, it is before the first. */
    Expr lastOf(Expr time) {
        return TimeExprs.plus(
                TimeExprs.floor(TimeExprs.plus(time, -offset), period()), offset + size - 1);
    }

    long lastOf(long time) {
        return time - Math.floorMod(time - offset, period()) + size - 1;
    }

    /** How many windows there are from one to another, which may be the one before it. */
    public Expr count(Expr first, Expr last) {
        return TimeExprs.plus(TimeExprs.over(Exprs.arithmetic(Op.SUBTRACT, last, first), step), 1);
    }

    /** The window at a place, from 1, among those from {@code first} on. */
    public Expr nth(Expr first, Expr ordinal) {
        return Exprs.arithmetic(Op.ADD, first, TimeExprs.times(TimeExprs.plus(ordinal, -1), step));
    }

    public Expr start(Expr window) {
        return timestamp(TimeExprs.plus(cumulative ? lastOf(window) : window, 1 - size));
    }

    public Expr end(Expr window) {
        return timestamp(TimeExprs.plus(window, 1));
    }

    /** The event time of a window's results, as a BIGINT. */
    public Expr time(Expr window) {
        return TimeExprs.isUtc(zone)
                ? window
                : Exprs.epochMillis(TimeExprs.fromLocal(timestamp(window), zone));
    }

    /** The watermark, or processing time, that closes a window. */
    long closingTime(long window) {
        return TimeWindowUtil.toEpochMillsForTimer(window, zone);
    }

    /** The latest window that a watermark has closed. */
    public long closedThrough(long watermark) {
        if (watermark > Long.MAX_VALUE / 2 || watermark < Long.MIN_VALUE / 2) {
            return watermark > 0 ? Long.MAX_VALUE : Long.MIN_VALUE;
        }
        // Flink's rule for skipped and repeated hours has no inverse, but it never falls.
        long closed = watermark;
        if (!TimeExprs.isUtc(zone)) {
            closed -= MAX_SHIFT;
            for (long stride = Long.highestOneBit(2 * MAX_SHIFT); stride > 0; stride /= 2) {
                closed += closingTime(closed + stride) <= watermark ? stride : 0;
            }
        }
        return firstOf(closed + 1) - step;
    }

    static Expr timestamp(Expr millis) {
        return TimeExprs.timestamp(millis, new TimestampType(3));
    }

    /** State records this text, and a restore compares it. */
    @Override
    public String toString() {
        return (size == step ? "tumbling" : cumulative ? "cumulating" : "hopping")
                + " windows of "
                + size
                + " ms"
                + (size == step ? "" : " every " + step + " ms")
                + " at offset "
                + offset
                + (TimeExprs.isUtc(zone) ? "" : " in " + zone)
                + (byClock() ? " of processing time" : "");
    }
}
