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
import io.flinkgpu.operators.runtime.RowKindBytes;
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
 * Describes session windows, and adds their operators to the job. A session lasts until its key has
 * had no row for the gap. As in Flink, two sessions that touch are merged.
 *
 * <p>The {@linkplain SessionParts parts} of sessions begin like {@link KeyedRows}. Their {@link
 * KeyedRows#TIME} is the session's last millisecond and their {@link KeyedRows#SESSION_START} its
 * first, both in the local time of the zone.
 *
 * @param gap in milliseconds
 * @param restoresWatermark see {@link Windows#restoringWatermark}
 */
@Internal
public record Sessions(long gap, ZoneId zone, boolean byProcessingTime, boolean restoresWatermark)
        implements Serializable {
    private static final Expr FIRST = KeyedRows.bigintColumn(KeyedRows.SESSION_START);
    private static final Expr LAST = KeyedRows.bigintColumn(KeyedRows.TIME);

    /**
     * Returns the conversions between instants and the zone's local time; see {@link
     * Windows#clock}.
     */
    public Windows clock() {
        return Windows.clock(zone);
    }

    /**
     * Adds an aggregation in sessions. The result has the keys, the session's start and end, and
     * the calls.
     *
     * @param time a BIGINT expression over the input, or null for the rows' event time
     * @param names the names of the keys and then of the calls
     * @param retracting whether the input may have retractions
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
        PartialResultLayout calls =
                new PartialResultLayout(
                        leading,
                        wanted,
                        retracting
                                ? RowKindBytes.retracts(Exprs.column(rows.schema(), width + 1))
                                : null);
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
        WindowMinMax extremes = calls.extremes();
        SessionOperator.SessionResultFunction closing =
                (work, closed) -> {
                    GpuTable counted =
                            extremes == null ? closed : extremes.close(work, closed, false);
                    GpuTable merged =
                            totals.isEmpty()
                                    ? counted
                                    : work.aggregate(work.evaluate(counted, totals), reductions);
                    GpuTable kept = hasRows == null ? merged : work.filter(merged, hasRows);
                    return work.evaluate(
                            work.gather(
                                    kept, work.sortOrder(kept, List.of(SortKey.ascending(LAST)))),
                            results);
                };
        List<List<Expr>> copies = calls.copies(partial, leading);
        return input.receive(
                new SessionSender(this, parts, partial, copies).send(rows),
                "Session",
                AggregateCall.withoutAuxiliaryNames(names, wanted),
                new SessionOperator(
                        input.options(),
                        this,
                        TableStateSpec.of(
                                "parts",
                                schema,
                                parts.reductions(),
                                PartialResultLayout.describe(this, names, keys, wanted),
                                calls.optionalColumns(0)),
                        parts,
                        closing),
                Relation.schemaOf(all, ExprTrees.types(results)),
                false);
    }

    /**
     * Adds an operator that emits each row with the start and the end of its session, once that has
     * closed. The time is a BIGINT expression over the input.
     */
    public Relation assign(Relation input, Expr time, List<Expr> keys) {
        RowType columns = input.withKindColumn().schema();
        List<Expr> results = new ArrayList<>();
        Exprs.columns(columns)
                .forEach(column -> results.add(ExprTrees.shift(column, KeyedRows.FIRST_COLUMN)));
        // Sorting by the arrival number keeps a retraction after its row.
        List<SortKey> order =
                List.of(
                        SortKey.ascending(LAST),
                        SortKey.ascending(
                                KeyedRows.bigintColumn(KeyedRows.FIRST_COLUMN + results.size())));
        results.addAll(results.size() - 1, bounds());
        return keepRows(
                input,
                time,
                keys,
                "SessionRows",
                input.schema().getFieldNames(),
                (work, closed) ->
                        work.evaluate(work.gather(closed, work.sortOrder(closed, order)), results),
                Schemas.of(ExprTrees.types(results.subList(0, results.size() - 1))),
                input.isUpdating());
    }

    /**
     * Adds an operator that stores the rows of open sessions without aggregating them. {@code
     * closing} gets them as {@link KeyedRows} with two more columns: the row kind and the arrival
     * number. The other parameters are those of {@link Relation#receive}.
     */
    Relation keepRows(
            Relation input,
            Expr time,
            List<Expr> keys,
            String name,
            List<String> label,
            SessionOperator.SessionResultFunction closing,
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

    /**
     * Returns the first four columns of a single row's part. In processing time, the operator sets
     * the bounds after the shuffle.
     */
    private List<Expr> header(Expr time, List<Expr> encodedKeys) {
        Expr local = byProcessingTime ? Exprs.literal(0L) : clock().toLocalTime(time);
        return List.of(
                Exprs.literal(0), TimeExprs.plus(local, gap - 1), KeyHash.of(encodedKeys), local);
    }

    /**
     * Returns a session's {@code window_start} and {@code window_end}, as expressions over a part.
     */
    List<Expr> bounds() {
        return List.of(Windows.timestamp(FIRST), clock().end(LAST));
    }

    /**
     * Describes the sessions. The text is stored in state and compared on restore, so it must not
     * change.
     */
    @Override
    public String toString() {
        return "sessions with a gap of "
                + gap
                + " ms"
                + (TimeExprs.isUtc(zone) ? "" : " in " + zone)
                + (byProcessingTime ? " of processing time" : "");
    }
}
