package io.flinkgpu.operators.window;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Windows that last until a key has had no row for a gap. As in Flink, two that touch are one.
 *
 * <p>The parts of sessions are {@link KeyedRows} whose time is the session's last millisecond, and
 * whose mark is its first, on the zone's clocks.
 *
 * @param gap in milliseconds
 * @param restoresWatermark see {@link Windows#restoringWatermark}
 */
@Internal
public record Sessions(long gap, ZoneId zone, boolean byClock, boolean restoresWatermark)
        implements Serializable {
    private static final Expr FIRST = KeyedRows.header(KeyedRows.MARK);
    private static final Expr LAST = KeyedRows.header(KeyedRows.TIME);

    public Windows clock() {
        return Windows.clock(zone);
    }

    /**
     * The keys, the session's start and end, and the calls.
     *
     * @param time a BIGINT, or null for the rows' event time
     * @param names those of the keys and then of the calls
     */
    public Relation aggregate(
            Relation input,
            @Nullable Expr time,
            List<Expr> keys,
            List<AggregateCall> wanted,
            List<String> names,
            boolean retracting) {
        Relation rows = input.withTimeColumn().withKindColumn();
        int width = input.schema().getFieldCount();
        int leading = KeyedRows.FIRST_COLUMN + keys.size();
        WindowCalls calls =
                new WindowCalls(
                        leading,
                        wanted,
                        retracting ? Kinds.retracts(Exprs.column(rows.schema(), width + 1)) : null);
        List<Expr> encoded = keys.stream().map(key -> Comparables.encode(key, "keyBy")).toList();
        List<Expr> partial =
                Stream.of(
                                header(
                                        requireNonNullElse(
                                                time, Exprs.column(rows.schema(), width)),
                                        encoded),
                                encoded,
                                calls.values(),
                                calls.accumulators().values())
                        .flatMap(List::stream)
                        .toList();
        RowType schema = Schemas.of(ExprTrees.types(partial));
        List<Expr> columns = Exprs.columns(schema);

        List<Expr> results = new ArrayList<>();
        keys.forEach(
                key ->
                        results.add(
                                Comparables.decode(
                                        columns.get(KeyedRows.FIRST_COLUMN + results.size()),
                                        key.type())));
        results.addAll(bounds());
        results.addAll(calls.results());
        List<String> all = new ArrayList<>(names);
        all.addAll(keys.size(), List.of("window_start", "window_end"));

        SessionParts parts =
                new SessionParts(
                        List.copyOf(columns.subList(KeyedRows.FIRST_COLUMN, leading)),
                        calls.accumulators().reductions(),
                        calls.extremes());
        List<Expr> totals =
                calls.values().isEmpty()
                        ? List.of()
                        : Stream.concat(
                                        columns.stream().limit(leading),
                                        calls.totals().values().stream())
                                .toList();
        List<Reduction> reductions = calls.totals().reductions();
        Expr hasRows = calls.hasRows();
        WindowExtremes extremes = calls.extremes();
        SessionOperator.Closing closing =
                (work, closed) -> {
                    GpuTable counted =
                            extremes == null ? closed : extremes.close(work, closed, false);
                    GpuTable merged =
                            totals.isEmpty()
                                    ? counted
                                    : work.aggregate(work.evaluate(counted, totals), reductions);
                    GpuTable kept = hasRows == null ? merged : work.filter(merged, hasRows);
                    return work.evaluate(
                            work.gather(kept, work.order(kept, List.of(SortKey.ascending(LAST)))),
                            results);
                };
        List<List<Expr>> copies = calls.copies(partial, leading);
        return input.receive(
                new SessionSender(this, parts, partial, copies).send(rows),
                "Session",
                AggregateCall.ownNames(names, wanted),
                new SessionOperator(
                        input.options(),
                        this,
                        TableStateSpec.of(
                                "parts",
                                schema,
                                parts.reductions(),
                                WindowCalls.describe(this, names, keys, wanted),
                                calls.optionalColumns(0)),
                        parts,
                        closing),
                Relation.schemaOf(all, ExprTrees.types(results)),
                false);
    }

    /**
     * Each row with the start and the end of its session, once that has closed. The time is a
     * BIGINT.
     */
    public Relation assign(Relation input, Expr time, List<Expr> keys) {
        RowType columns = input.withKindColumn().schema();
        List<Expr> results = new ArrayList<>();
        Exprs.columns(columns)
                .forEach(column -> results.add(ExprTrees.shift(column, KeyedRows.FIRST_COLUMN)));
        // The number of the arrival keeps a retraction behind its row.
        List<SortKey> order =
                List.of(
                        SortKey.ascending(LAST),
                        SortKey.ascending(
                                KeyedRows.header(KeyedRows.FIRST_COLUMN + results.size())));
        results.addAll(results.size() - 1, bounds());
        return keepRows(
                input,
                time,
                keys,
                "SessionRows",
                input.schema().getFieldNames(),
                (work, closed) ->
                        work.evaluate(work.gather(closed, work.order(closed, order)), results),
                Schemas.of(ExprTrees.types(results.subList(0, results.size() - 1))),
                input.isUpdating());
    }

    /**
     * Keeps the rows of open sessions as they are. {@code closing} gets them as {@link KeyedRows}
     * with two more columns: the row kind and the number of the arrival. The other parameters are
     * those of {@link Relation#receive}.
     */
    Relation keepRows(
            Relation input,
            Expr time,
            List<Expr> keys,
            String name,
            List<String> label,
            SessionOperator.Closing closing,
            RowType results,
            boolean updating) {
        Relation rows = input.withKindColumn();
        KeyedRows layout = new KeyedRows(rows.schema(), keys);
        List<Expr> part =
                Stream.of(
                                header(
                                        time,
                                        keys.stream()
                                                .map(key -> Comparables.encode(key, "PARTITION BY"))
                                                .toList()),
                                Exprs.columns(rows.schema()).stream()
                                        .map(Comparables::asStored)
                                        .toList(),
                                List.of(Exprs.literal(0L)))
                        .flatMap(List::stream)
                        .toList();
        SessionParts parts = new SessionParts(layout.encodedKeys(), List.of());
        return input.receive(
                new SessionSender(this, parts, part, List.of()).send(rows),
                name,
                label,
                new SessionOperator(
                        input.options(),
                        this,
                        TableStateSpec.of(
                                "parts", Schemas.of(ExprTrees.types(part)), this + " of " + layout),
                        parts,
                        closing),
                results,
                updating);
    }

    /** That of a session of one row. One of processing time gets its place behind the shuffle. */
    private List<Expr> header(Expr time, List<Expr> encodedKeys) {
        Expr local = byClock ? Exprs.literal(0L) : clock().local(time);
        return List.of(
                Exprs.literal(0), TimeExprs.plus(local, gap - 1), KeyHash.of(encodedKeys), local);
    }

    List<Expr> bounds() {
        return List.of(Windows.timestamp(FIRST), clock().end(LAST));
    }

    /** State records this text, and a restore compares it. */
    @Override
    public String toString() {
        return "sessions with a gap of "
                + gap
                + " ms"
                + (TimeExprs.isUtc(zone) ? "" : " in " + zone)
                + (byClock ? " of processing time" : "");
    }
}
