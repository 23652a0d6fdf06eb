package io.flinkgpu.operators.window;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Accumulators;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.runtime.Workspace;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.table.api.ValidationException;
import org.jspecify.annotations.Nullable;

/**
 * The aggregate calls of any kind of window, over partial results that merge in any order.
 *
 * <p>A partial result has some leading columns, the distinct values and the accumulators. A
 * distinct value is a further key until its window closes, and then the results of one window and
 * key become one row of totals: the leading columns, and accumulators in which each value counts
 * once. Under retraction, MIN and MAX are computed from such values too, with the further key
 * columns of {@link WindowExtremes}.
 */
final class WindowCalls {
    private final int leading;
    private final @Nullable Expr retracts;
    private final List<Expr> distinctValues;
    private final Accumulators accumulators;

    /** For an accumulator that says whether a value passed a filter: which value, from 0. */
    private final Map<Integer, Integer> valueOfMark = new HashMap<>();

    private final Accumulators totals;
    private final List<Expr> results = new ArrayList<>();
    private final @Nullable Expr hasRows;
    private final boolean hasExtremes;
    private final Set<WindowExtremes.Call> extremes = new LinkedHashSet<>();

    /** Null unless {@link CumulativeDistinct} counts the values. */
    private final @Nullable List<Expr> weights;

    /** For windows that do not cumulate. */
    WindowCalls(int leading, List<AggregateCall> calls, @Nullable Expr retracts) {
        this(leading, calls, retracts, false);
    }

    /**
     * The calls and the condition that makes a row a retraction are over the input. There are so
     * many leading columns.
     *
     * @param cumulating whether each window of a row holds all rows of the one before it
     */
    WindowCalls(
            int leading, List<AggregateCall> calls, @Nullable Expr retracts, boolean cumulating) {
        this.leading = leading;
        this.retracts = retracts;
        for (AggregateCall call : calls) {
            if (call.kind().isOrdered()) {
                throw new ValidationException(
                        "A window has no " + call.kind() + ". Rank its rows instead.");
            }
        }
        distinctValues =
                calls.stream()
                        .filter(this::isByValue)
                        .map(AggregateCall::argument)
                        .distinct()
                        .toList();
        hasExtremes = retracts != null && calls.stream().anyMatch(call -> call.kind().picks());
        // A MIN or MAX cannot be subtracted, so it needs all values in each window.
        weights =
                cumulating && !hasExtremes && !distinctValues.isEmpty() ? new ArrayList<>() : null;
        accumulators = new Accumulators(leading + values().size(), retracts);
        totals = new Accumulators(leading);
        // The first accumulator tells how many input rows a late partial result stands for.
        Expr rows = AggregateCall.countRows().result(accumulators);
        List<Expr> partials =
                calls.stream()
                        .map(call -> isByValue(call) ? presence(call) : call.result(accumulators))
                        .toList();
        for (int index = 0; index < calls.size(); index++) {
            AggregateCall call = calls.get(index);
            results.add(
                    isByValue(call)
                            ? resultByValue(call, partials.get(index))
                            : overTotals(partials.get(index)));
        }
        // As in Flink, a window with more retractions than rows has a result too.
        hasRows =
                retracts == null
                        ? null
                        : Exprs.compare(Op.NOT_EQUAL, overTotals(rows), Exprs.literal(0L));
    }

    private boolean isByValue(AggregateCall call) {
        return call.distinct() || (retracts != null && call.kind().picks());
    }

    private Expr overTotals(Expr result) {
        return distinctValues.isEmpty()
                ? result
                : ExprTrees.replaceColumns(result, column -> totals.merging(accumulators, column));
    }

    private Expr.Column storedValue(AggregateCall call) {
        int index = distinctValues.indexOf(call.argument());
        return Exprs.columnHolding(leading + index, values().get(index));
    }

    /**
     * The column of a partial result that says whether its value counts for a call. Under
     * retraction it is a count, and otherwise it is NULL or not.
     */
    private Expr.Column presence(AggregateCall call) {
        int index = distinctValues.indexOf(call.argument());
        Expr.Column column;
        if (retracts != null) {
            column =
                    accumulators.of(
                            Reduction.SUM,
                            Exprs.onlyIf(Exprs.isNotNull(call.filtered()), Exprs.literal(1L)));
        } else if (call.filter() != null) {
            // A constant of its own keeps the marks of two values apart.
            column =
                    accumulators.of(
                            Reduction.MAX, Exprs.onlyIf(call.filter(), Exprs.literal(index)));
        } else {
            return storedValue(call);
        }
        valueOfMark.put(accumulators.indexOf(column), index);
        if (retracts != null && call.kind().picks()) {
            extremes.add(
                    new WindowExtremes.Call(
                            call.reduction(), leading + index, accumulators.indexOf(column)));
        }
        return column;
    }

    private Expr resultByValue(AggregateCall call, Expr presence) {
        Expr value = Comparables.decode(storedValue(call), call.argument().type());
        Expr zero = Exprs.literal(0L);
        if (weights != null) {
            Expr weight =
                    retracts != null
                            ? Exprs.ifElse(Exprs.isNull(presence), zero, presence)
                            : Exprs.ifElse(
                                    Exprs.noneIsNull(List.of(presence, storedValue(call))),
                                    Exprs.literal(1L),
                                    zero);
            Expr change = ExprTrees.shift(ExprTrees.columnFor(weight, weights), accumulators.end());
            return new AggregateCall(
                            call.kind(),
                            Exprs.onlyIf(Exprs.compare(Op.NOT_EQUAL, change, zero), value))
                    .result(
                            retracts == null
                                    ? totals
                                    : totals.retractingWhere(Exprs.compare(Op.LESS, change, zero)));
        } else if (retracts == null) {
            Expr counted =
                    call.filter() == null ? value : Exprs.onlyIf(Exprs.isNotNull(presence), value);
            return new AggregateCall(call.kind(), counted).result(totals);
        }
        Expr counts = Exprs.compare(Op.GREATER, presence, zero);
        if (hasExtremes && !call.kind().picks()) {
            // A row that keeps its number stands for the result of a MIN or MAX alone.
            Expr arrival =
                    new Expr.Column(
                            List.of(leading + values().size() - 1), Exprs.BIGINT, "the arrival");
            counts = Exprs.logic(Op.AND, counts, Exprs.isNull(arrival));
        }
        return new AggregateCall(call.kind(), Exprs.onlyIf(counts, value))
                .retractableResult(totals);
    }

    /** The distinct values, and then any columns of {@link #extremes}, over the input. */
    List<Expr> values() {
        return Stream.concat(
                        distinctValues.stream().map(value -> Comparables.encode(value, "DISTINCT")),
                        Collections.nCopies(orderColumns(), Exprs.nullOf(Exprs.BIGINT)).stream())
                .toList();
    }

    private int orderColumns() {
        return hasExtremes ? WindowExtremes.COLUMNS : 0;
    }

    /** Null without a MIN or MAX under retraction. With one, senders must not merge their rows. */
    @Nullable WindowExtremes extremes() {
        return hasExtremes
                ? new WindowExtremes(
                        leading,
                        leading + distinctValues.size(),
                        accumulators.reductions(),
                        List.copyOf(extremes))
                : null;
    }

    /**
     * If {@link CumulativeDistinct} is to count the values: what a merged partial result adds to
     * each of its counts. The totals are then over such a result with the changes behind it.
     */
    @Nullable List<Expr> weights() {
        return weights;
    }

    /**
     * For each of a partial result's last columns, whether stored state may lack it.
     *
     * @param between how many columns lie between the values and the accumulators
     */
    List<Boolean> optionalColumns(int between) {
        return Stream.of(
                        Collections.nCopies(orderColumns(), true),
                        Collections.nCopies(between, false),
                        accumulators.optional())
                .flatMap(List::stream)
                .toList();
    }

    Accumulators accumulators() {
        return accumulators;
    }

    /**
     * Their values are over merged partial results. Without distinct values there are none, and
     * those results serve as the totals.
     */
    Accumulators totals() {
        return totals;
    }

    /** Over the totals. */
    List<Expr> results() {
        return results;
    }

    /** Over the totals: whether the window's count of rows is not zero. Null if it cannot be. */
    @Nullable Expr hasRows() {
        return hasRows;
    }

    /**
     * Where there are several distinct values, a projection of partial results for each, so that
     * state holds their sum and not their product. The other calls go with the first.
     *
     * @param partial the columns of a partial result, among which the values begin at {@code
     *     firstValue} and the accumulators come last
     */
    List<List<Expr>> copies(List<Expr> partial, int firstValue) {
        int firstAccumulator = partial.size() - accumulators.values().size();
        List<List<Expr>> copies = new ArrayList<>();
        for (int value = 0; distinctValues.size() > 1 && value < distinctValues.size(); value++) {
            List<Expr> columns =
                    new ArrayList<>(Exprs.columns(Schemas.of(ExprTrees.types(partial))));
            for (int column = firstValue; column < columns.size(); column++) {
                int owner =
                        column < firstValue + distinctValues.size()
                                ? column - firstValue
                                : column < firstAccumulator
                                        ? value
                                        : valueOfMark.getOrDefault(column - firstAccumulator, 0);
                if (owner != value) {
                    columns.set(column, Exprs.nullOf(columns.get(column).type()));
                }
            }
            copies.add(columns);
        }
        return copies;
    }

    /** State records this text, and a restore compares it. */
    static String describe(
            Object windows, List<String> names, List<Expr> keys, List<AggregateCall> calls) {
        return String.format(
                "%s giving %s from keys of %s and from %s",
                windows,
                AggregateCall.ownNames(names, calls),
                keys.stream().map(key -> key.type().asSerializableString()).toList(),
                AggregateCall.signatures(calls));
    }

    /** The partial results, or their {@link #copies} if there are any. */
    static GpuTable copied(Workspace work, GpuTable partials, List<List<Expr>> copies) {
        return copies.isEmpty()
                ? partials
                : work.concatenate(
                        copies.stream().map(copy -> work.evaluate(partials, copy)).toList());
    }
}
