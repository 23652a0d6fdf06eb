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
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.api.ValidationException;
import org.jspecify.annotations.Nullable;

/**
 * The aggregate calls of any kind of window, over partial results that merge in any order.
 *
 * <p>A partial result has some leading columns, the distinct values and the accumulators. A
 * distinct value is a further key until its window closes, and then the results of one window and
 * key become one row of totals: the leading columns, and accumulators in which each value counts
 * once. Under retraction, MIN and MAX are computed from such values too.
 */
final class WindowCalls {
    private final int leading;
    private final @Nullable Expr retracts;
    private final List<Expr> distinctValues;
    private final Accumulators accumulators;

    /** For an accumulator that says whether a value passed a filter: which value, from 0. */
    private final Map<Integer, Integer> valueOfMark = new HashMap<>();

    private final Accumulators totals;
    private final List<Expr> results;
    private final @Nullable Expr hasRows;

    /**
     * The calls and the condition that makes a row a retraction are over the input. There are so
     * many leading columns.
     */
    WindowCalls(int leading, List<AggregateCall> calls, @Nullable Expr retracts) {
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
        accumulators = new Accumulators(leading + distinctValues.size(), retracts);
        totals = new Accumulators(leading);
        // The first accumulator tells how many input rows a late partial result stands for.
        AggregateCall.countRows().result(accumulators);
        results = calls.stream().map(this::result).toList();
        hasRows = retracts == null ? null : isPositive(result(AggregateCall.countRows()));
    }

    private boolean isByValue(AggregateCall call) {
        return call.distinct() || (retracts != null && call.kind().picks());
    }

    private static Expr isPositive(Expr count) {
        return Exprs.compare(Op.GREATER, count, Exprs.literal(0L));
    }

    private Expr result(AggregateCall call) {
        if (distinctValues.isEmpty()) {
            return call.result(accumulators);
        } else if (!isByValue(call)) {
            return ExprTrees.replaceColumns(
                    call.result(accumulators), column -> totals.merging(accumulators, column));
        }
        int index = distinctValues.indexOf(call.argument());
        Expr encoded = values().get(index);
        Expr value =
                Comparables.decode(
                        Exprs.columnHolding(leading + index, encoded), call.argument().type());
        if (retracts != null) {
            Expr.Column count =
                    accumulators.of(
                            Reduction.SUM,
                            Exprs.onlyIf(Exprs.isNotNull(call.filtered()), Exprs.literal(1L)));
            valueOfMark.put(accumulators.indexOf(count), index);
            return new AggregateCall(call.kind(), Exprs.onlyIf(isPositive(count), value))
                    .retractableResult(totals);
        } else if (call.filter() != null) {
            // A constant of its own keeps the marks of two values apart.
            Expr.Column mark =
                    accumulators.of(
                            Reduction.MAX, Exprs.onlyIf(call.filter(), Exprs.literal(index)));
            valueOfMark.put(accumulators.indexOf(mark), index);
            value = Exprs.onlyIf(Exprs.isNotNull(mark), value);
        }
        return new AggregateCall(call.kind(), value).result(totals);
    }

    /** The distinct values, over the input. */
    List<Expr> values() {
        return distinctValues.stream().map(value -> Comparables.encode(value, "DISTINCT")).toList();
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

    /** Over the totals: whether any row of the window was not retracted. Null if none can be. */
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
