package io.flinkgpu.operators.api;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.function.Widening;
import io.flinkgpu.operators.join.Join;
import io.flinkgpu.operators.join.JoinType;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.uid.Lineage;
import io.flinkgpu.operators.uid.Uids;
import io.flinkgpu.operators.window.Windows;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A join of two keyed streams, which one of {@link #inner}, {@link #left} and so on completes. Its
 * results have the left columns and then the right.
 *
 * <p>By itself it is a regular join: it keeps all rows, updates its results as they come and go,
 * and gives no event time.
 */
@PublicEvolving
public final class JoinedGpuStreams {
    private sealed interface Timing {}

    private record Regular() implements Timing {}

    private record Interval(long lower, long upper) implements Timing {}

    private record Windowed(Windows windows) implements Timing {}

    private record Temporal() implements Timing {}

    private final KeyedGpuStream left;
    private final KeyedGpuStream right;
    private final Timing timing;
    private final @Nullable Expr condition;

    private JoinedGpuStreams(
            KeyedGpuStream left, KeyedGpuStream right, Timing timing, @Nullable Expr condition) {
        this.left = left;
        this.right = right;
        this.timing = timing;
        this.condition = condition;
    }

    static JoinedGpuStreams of(
            KeyedGpuStream left, KeyedGpuStream right, @Nullable Windows windows) {
        if (left.keys.names().size() != right.keys.names().size()) {
            throw new ValidationException(
                    String.format(
                            "A join needs as many keys on both sides, but got %s and %s.",
                            left.keys.names(), right.keys.names()));
        }
        return new JoinedGpuStreams(
                left, right, windows == null ? new Regular() : new Windowed(windows), null);
    }

    /**
     * Only pairs for which the condition is TRUE match. Unlike a later filter, it leaves an outer
     * join's other rows in.
     */
    public JoinedGpuStreams where(Expression wanted) {
        Expr test =
                Exprs.condition(
                        wanted.resolveWithCalls(
                                NamedColumns.both(left.input.schema(), right.input.schema())),
                        "where");
        return new JoinedGpuStreams(
                left, right, timing, condition == null ? test : Exprs.onlyIf(condition, test));
    }

    /**
     * Makes it an interval join, of streams of inserts: the right row's event time less the left's
     * lies between the bounds, both included. Rows are kept only as long as that can hold, and a
     * result has the later of the two times.
     */
    public JoinedGpuStreams between(Duration lower, Duration upper) {
        if (lower.compareTo(upper) > 0) {
            throw new ValidationException(
                    String.format(
                            "between needs the lower bound first, but got %s and %s.",
                            lower, upper));
        }
        return with(new Interval(-upper.toMillis(), -lower.toMillis()));
    }

    /**
     * Makes it a temporal join, which is {@link #inner} or {@link #left}. Once the watermark has
     * reached a left row, that matches the last right row of its key that is not later, unless this
     * was a delete. The result has the left row's kind and event time. Give it all versions: {@link
     * KeyedGpuStream#keepLast} skips some.
     */
    public JoinedGpuStreams asOf() {
        return with(new Temporal());
    }

    private JoinedGpuStreams with(Timing other) {
        if (!(timing instanceof Regular)) {
            throw new ValidationException("A join can have only one of windows, between and asOf.");
        }
        return new JoinedGpuStreams(left, right, other, condition);
    }

    public GpuStream inner() {
        return build(JoinType.INNER);
    }

    /** Also the left rows without a match, with NULLs. */
    public GpuStream left() {
        return build(JoinType.LEFT);
    }

    public GpuStream right() {
        return build(JoinType.RIGHT);
    }

    public GpuStream full() {
        return build(JoinType.FULL);
    }

    /**
     * The left rows that have a match, with only their own columns. For a regular or a window join.
     */
    public GpuStream semi() {
        return build(JoinType.SEMI);
    }

    /** The same for those that have none. */
    public GpuStream anti() {
        return build(JoinType.ANTI);
    }

    private GpuStream build(JoinType type) {
        if ((timing instanceof Interval && !type.givesPairs())
                || (timing instanceof Temporal
                        && type != JoinType.INNER
                        && type != JoinType.LEFT)) {
            throw new ValidationException(
                    String.format(
                            "A join with %s cannot be %s.",
                            timing instanceof Interval ? "between" : "asOf", type));
        }
        RowType results =
                type.givesPairs()
                        ? NamedColumns.both(left.input.schema(), right.input.schema())
                        : left.input.schema();
        if (timing instanceof Regular) {
            return resultOf(
                    join(type, condition, results)
                            .regular(
                                    new Join.Input(left.input, null, false, left.lifetime),
                                    new Join.Input(right.input, null, false, right.lifetime)),
                    type);
        }
        // Each side gets a time as one more column.
        Join.Timed one = timed(left);
        Join.Timed other = timed(right);
        int width = left.input.schema().getFieldCount();
        Expr shifted =
                condition == null
                        ? null
                        : ExprTrees.replaceColumns(
                                condition,
                                column ->
                                        ExprTrees.shift(
                                                column, column.path().get(0) < width ? 0 : 1));
        List<String> names = new ArrayList<>(results.getFieldNames());
        names.add(width, one.rows().schema().getFieldNames().get(width) + "left");
        if (type.givesPairs()) {
            names.add(names.get(width) + "right");
        }
        Join join =
                join(
                        type,
                        shifted,
                        Schemas.of(
                                names,
                                (type.givesPairs()
                                                ? NamedColumns.unnamed(
                                                        one.rows().schema(), other.rows().schema())
                                                : one.rows().schema())
                                        .getChildren()));
        Relation joined =
                timing instanceof Interval interval
                        ? join.interval(one, other, interval.lower(), interval.upper(), false)
                        : timing instanceof Windowed windowed
                                ? join.window(one, other, windowed.windows().zone())
                                : join.temporal(
                                        one,
                                        new Join.Timed(
                                                other.rows().withoutUpdateBefore(), other.time()),
                                        right.lifetime);
        return resultOf(withoutTimes(joined, results, type), type);
    }

    /** Describes the join for its default uid. */
    private GpuStream resultOf(Relation results, JoinType type) {
        List<String> keys =
                Stream.of(left, right).flatMap(side -> side.keyTexts().stream()).toList();
        List<Lineage> inputs = List.of(left.described.lineage(), right.described.lineage());
        List<String> step = new ArrayList<>(keys);
        step.add(type.name());
        Stream.of(left, right).forEach(side -> step.addAll(side.described.allColumns()));
        if (condition != null) {
            step.add(
                    new Descriptions(
                                    NamedColumns.both(left.input.schema(), right.input.schema()),
                                    Lineage.after(inputs, List.of()))
                            .of(condition));
        }
        if (timing instanceof Interval interval) {
            step.add(interval.lower() + " " + interval.upper());
        } else if (timing instanceof Windowed windowed) {
            step.addAll(Descriptions.of(windowed.windows()));
        } else if (timing instanceof Temporal) {
            step.add("asOf");
        }
        Uids.describeSides(
                results.origin(),
                List.of(left.described.rowsAndColumns(), right.described.rowsAndColumns()));
        return GpuStream.ofKeyedStep(results, Lineage.after(inputs, step), keys);
    }

    private Relation withoutTimes(Relation joined, RowType results, JoinType type) {
        List<Expr> columns = new ArrayList<>(Exprs.columns(joined.schema()));
        Expr leftTime = columns.remove(left.input.schema().getFieldCount());
        Expr rightTime = type.givesPairs() ? columns.remove(columns.size() - 1) : leftTime;
        Expr time =
                timing instanceof Temporal
                        ? leftTime
                        : Exprs.ifElse(
                                Exprs.compare(Op.LESS, leftTime, rightTime),
                                rightTime,
                                Exprs.coalesce(leftTime, rightTime));
        if (timing instanceof Windowed windowed) {
            Windows windows = windowed.windows();
            columns.addAll(List.of(windows.start(time), windows.end(time)));
            return joined.timedBy(windows.time(time))
                    .select(NamedColumns.after(results, WindowedGpuStream.BOUNDS), columns);
        }
        return joined.timedBy(time).select(results.getFieldNames(), columns);
    }

    private Join.Timed timed(KeyedGpuStream side) {
        Relation input =
                timing instanceof Temporal
                        ? side.input
                        : GpuStream.inserts(side.input, "A join in an interval or a window");
        Relation rows =
                timing instanceof Windowed windowed
                        ? WindowedGpuStream.assign(windowed.windows(), input)
                        : GpuStream.timed(input, "This join").withTimeColumn();
        return new Join.Timed(rows, rows.lastColumn());
    }

    private Join join(JoinType type, @Nullable Expr test, RowType results) {
        List<Expr> leftKeys = new ArrayList<>();
        List<Expr> rightKeys = new ArrayList<>();
        for (Expr one : left.keys.expressions()) {
            Expr other = right.keys.expressions().get(leftKeys.size());
            LogicalType common =
                    Widening.common(one.type(), other.type())
                            .orElseThrow(
                                    () ->
                                            new ValidationException(
                                                    String.format(
                                                            "A join cannot compare the keys %s and"
                                                                    + " %s, which are %s and %s.",
                                                            one, other, one.type(), other.type())));
            leftKeys.add(Exprs.cast(one, common));
            rightKeys.add(Exprs.cast(other, common));
        }
        return new Join(
                type,
                leftKeys,
                rightKeys,
                Collections.nCopies(leftKeys.size(), false),
                test,
                results);
    }
}
