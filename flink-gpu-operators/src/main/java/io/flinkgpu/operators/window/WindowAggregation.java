package io.flinkgpu.operators.window;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Accumulators;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.Kinds;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.LatenessRules;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * The relational steps of a windowed aggregate.
 *
 * <p>Each input row becomes a partial result. Those are merged within each batch, get a key group
 * in front, cross the shuffle, and pass through up to three states, which merge them further:
 *
 * <ol>
 *   <li>{@code slices}, where a row may be in several windows: the first of those that is open, the
 *       keys, the distinct values, the last window, and the accumulators.
 *   <li>{@code windows}: the same for one window, and so without the last.
 *   <li>{@code totals}, where a call is DISTINCT: the window, the keys, and accumulators in which
 *       each of those values counts once.
 * </ol>
 *
 * <p>Only the first of them keeps rows for long. The others take what a watermark closes and are
 * emptied at once, which bounds the memory for a window of any size.
 */
@Internal
public final class WindowAggregation {
    /** A state, and what its closed rows become in the next or in the results. */
    record Stage(TableStateSpec spec, List<Expr> next) implements Serializable {}

    private final Windows windows;
    private final int keyCount;

    /** Over the input: the window, the keys and the distinct values. */
    private final List<Expr> groups = new ArrayList<>();

    private final Expr lastWindow;
    private final WindowCalls calls;
    private final Accumulators accumulators;

    /** The event time, the keys, the window's start and end, and the calls. */
    private final List<Expr> results = new ArrayList<>();

    private final String meaning;

    /**
     * The time, the keys, the calls' arguments and the condition that makes a row a retraction are
     * expressions over the input. The names are those of the keys and then of the calls.
     */
    private WindowAggregation(
            Windows windows,
            Expr time,
            List<Expr> keys,
            List<AggregateCall> wanted,
            List<String> names,
            @Nullable Expr retracts) {
        this.windows = windows;
        this.keyCount = keys.size();
        Expr local = windows.byClock() ? Exprs.literal(0L) : windows.local(time);
        groups.add(windows.firstOf(local));
        lastWindow = windows.lastOf(local);
        keys.forEach(key -> groups.add(Comparables.encode(key, "keyBy")));
        calls = new WindowCalls(TableStateSpec.TIME + groups.size(), wanted, retracts);
        groups.addAll(calls.values());
        accumulators = calls.accumulators();

        Expr window = stored(0);
        results.add(windows.time(window));
        for (int key = 0; key < keyCount; key++) {
            results.add(Comparables.decode(stored(1 + key), keys.get(key).type()));
        }
        results.add(windows.start(window));
        results.add(windows.end(window));
        results.addAll(calls.results());
        meaning = WindowCalls.describe(windows, names, keys, wanted);
    }

    /**
     * The keys, the window's start and end, and the calls.
     *
     * @param time a BIGINT, or null for the rows' event time
     * @param names those of the keys and then of the calls
     * @param retracting whether the rows may be retractions
     */
    public static Relation of(
            Relation input,
            Windows windows,
            @Nullable Expr time,
            List<Expr> keys,
            List<AggregateCall> calls,
            List<String> names,
            boolean retracting) {
        Relation timed = input.withTimeColumn();
        Relation rows = timed.withKindColumn();
        WindowAggregation aggregation =
                new WindowAggregation(
                        windows,
                        requireNonNullElse(time, timed.lastColumn()),
                        keys,
                        calls,
                        names,
                        retracting ? Kinds.retracts(rows.lastColumn()) : null);
        List<String> columns = new ArrayList<>(names);
        columns.addAll(keys.size(), List.of("window_start", "window_end"));
        List<LogicalType> types = ExprTrees.types(aggregation.results);
        RowType results = Relation.schemaOf(columns, types.subList(1, types.size()));
        DataStream<KeyedPiece> pieces =
                rows.send(
                        aggregation.partials(),
                        "GpuLocalWindow",
                        () -> aggregation.localOperator(rows.options()));
        if (!windows.byClock()) {
            LatenessRules.announce(pieces.getTransformation(), new WindowLateness(windows));
        }
        return rows.receiveTimed(
                pieces,
                "Window",
                "window-"
                        + windows.size()
                        + "ms-"
                        + String.join("-", AggregateCall.ownNames(names, calls)),
                aggregation.globalOperator(rows.options()),
                results);
    }

    /** One of the {@link #groups} as it is found in state. */
    private Expr stored(int group) {
        return Exprs.columnHolding(TableStateSpec.TIME + group, groups.get(group));
    }

    /** A row's partial result, as expressions over the input. */
    private List<Expr> partials() {
        return Stream.of(
                        groups,
                        windows.isSliced() ? List.of(lastWindow) : List.<Expr>of(),
                        accumulators.values())
                .flatMap(List::stream)
                .toList();
    }

    private OneInputStreamOperator<GpuTable, KeyedPiece> localOperator(JobOptions options) {
        return new LocalWindowOperator(
                options,
                keyCount,
                calls.copies(partials(), 1 + keyCount),
                accumulators.reductions());
    }

    private OneInputStreamOperator<KeyedPiece, GpuTable> globalOperator(JobOptions options) {
        List<Stage> stages = new ArrayList<>();
        TableStateSpec spec =
                spec(
                        "windows",
                        Stream.concat(groups.stream(), accumulators.values().stream()).toList(),
                        accumulators);
        if (windows.isSliced()) {
            TableStateSpec slices = spec("slices", partials(), accumulators);
            List<Expr> withoutLast = new ArrayList<>(Exprs.columns(slices.schema()));
            withoutLast.remove(TableStateSpec.TIME + groups.size());
            stages.add(new Stage(slices, withoutLast));
        }
        if (!calls.values().isEmpty()) {
            Accumulators totals = calls.totals();
            List<Expr> next =
                    new ArrayList<>(
                            Exprs.columns(spec.schema())
                                    .subList(0, TableStateSpec.TIME + 1 + keyCount));
            next.addAll(totals.values());
            stages.add(new Stage(spec, next));
            spec = spec("totals", next.subList(TableStateSpec.TIME, next.size()), totals);
        }
        stages.add(new Stage(spec, List.copyOf(results)));
        return new GlobalWindowOperator(options, windows, stages, calls.hasRows());
    }

    private TableStateSpec spec(String name, List<Expr> columns, Accumulators merged) {
        List<LogicalType> types = new ArrayList<>(List.of(Exprs.INT));
        types.addAll(ExprTrees.types(columns));
        return TableStateSpec.of(
                name, Schemas.of(types), merged.reductions(), meaning, merged.optional());
    }
}
