package io.flinkgpu.operators.over;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Accumulators;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.TinyIntType;

/**
 * The columns that an {@link Over} works with.
 *
 * <p>What later frames need of a row is its <em>trace</em>: the header, with its arrival for a
 * mark; its time; its keys; the values of LAG and of bounded DISTINCT calls; and its accumulators.
 * Results are computed from a row of each frame: the reduced accumulators, those of each bounded
 * DISTINCT value, and the value of each LAG.
 */
final class OverLayout implements Serializable {
    private static final long serialVersionUID = 1L;

    /** Where a trace has its time. The keys follow. */
    static final int ROW_TIME = KeyedRows.FIRST_COLUMN;

    /**
     * The calls over one value that enters and leaves a bounded frame.
     *
     * @param accumulators over a table of the value, and of a TINYINT that is 1 where it leaves
     */
    record Sliding(int column, List<Expr> accumulators) implements Serializable {}

    record Lagging(int column, Over.Lag lag) implements Serializable {}

    /**
     * The values of unbounded DISTINCT calls, over the rows. For each, those get a TINYINT column
     * that is 1 where the value is new.
     */
    final List<Expr> once = new ArrayList<>();

    /** Over the rows with those columns. */
    final List<Expr> trace = new ArrayList<>();

    final List<Reduction> reductions;
    final List<Sliding> sliding = new ArrayList<>();
    final List<Lagging> lagging = new ArrayList<>();
    final List<Expr> results;
    final String meaning;
    private final List<Boolean> optional;

    OverLayout(Over over, KeyedRows rows, List<Over.Call> calls) {
        trace.addAll(Exprs.columns(rows.schema()).subList(0, ROW_TIME));
        trace.add(rows.on(over.time()));
        trace.addAll(rows.encodedKeys());
        results = new ArrayList<>(Collections.nCopies(calls.size(), Exprs.literal(0)));
        boolean bounded = over.preceding() != null;

        Accumulators accumulators = new Accumulators(0);
        // An engine needs a column, also where the calls have no accumulator.
        AggregateCall.countRows().result(accumulators);
        Map<Expr, Map<Integer, AggregateCall.Kind>> byValue = new LinkedHashMap<>();
        for (int index = 0; index < calls.size(); index++) {
            if (calls.get(index) instanceof Over.Aggregate aggregate) {
                AggregateCall call = aggregate.call();
                Expr value = rows.on(call.filtered());
                if (call.distinct() && bounded) {
                    byValue.computeIfAbsent(value, same -> new TreeMap<>()).put(index, call.kind());
                } else {
                    AggregateCall plain =
                            new AggregateCall(
                                    call.kind(), call.distinct() ? ifNew(value, rows) : value);
                    results.set(
                            index,
                            bounded
                                    ? plain.retractableResult(accumulators)
                                    : plain.result(accumulators));
                }
            }
        }
        reductions = accumulators.reductions();
        optional = accumulators.optional();

        int next = accumulators.end();
        for (Map.Entry<Expr, Map<Integer, AggregateCall.Kind>> entry : byValue.entrySet()) {
            next = addSliding(entry.getKey(), entry.getValue(), next);
        }
        for (int index = 0; index < calls.size(); index++) {
            if (calls.get(index) instanceof Over.Lag lag) {
                if (bounded) {
                    throw new ValidationException("LAG needs an unbounded frame.");
                }
                results.set(index, Exprs.columnHolding(next++, lag.value()));
                lagging.add(new Lagging(trace.size(), lag));
                trace.add(rows.on(lag.value()));
            }
        }
        trace.addAll(accumulators.values());
        meaning =
                calls.stream()
                                .filter(call -> !call.isAuxiliary())
                                .map(
                                        call ->
                                                call instanceof Over.Aggregate aggregate
                                                        ? aggregate.call().signature()
                                                        : "LAG " + ((Over.Lag) call).offset())
                                .toList()
                        + " over "
                        + over
                        + " of "
                        + rows;
    }

    private Expr ifNew(Expr value, KeyedRows rows) {
        int index = ExprTrees.columnFor(value, once).path().get(0);
        return Exprs.onlyIf(isSet(rows.schema().getFieldCount() + index), value);
    }

    /** Returns the column that follows its accumulators in a frame's row. */
    private int addSliding(Expr value, Map<Integer, AggregateCall.Kind> calls, int firstColumn) {
        Accumulators own = new Accumulators(firstColumn, isSet(1));
        Expr event = Exprs.columnHolding(0, value);
        calls.forEach(
                (index, kind) -> results.set(index, new AggregateCall(kind, event).result(own)));
        sliding.add(new Sliding(trace.size(), own.values()));
        trace.add(value);
        return own.end();
    }

    private static Expr isSet(int column) {
        return Exprs.compare(
                Op.EQUAL,
                new Expr.Column(List.of(column), new TinyIntType(), "a flag"),
                Exprs.literal((byte) 1));
    }

    TableStateSpec traces() {
        return TableStateSpec.of(
                "traces", Schemas.of(ExprTrees.types(trace)), List.of(), meaning, optional);
    }

    int firstAccumulator() {
        return trace.size() - reductions.size();
    }

    /**
     * How many of its last traces an unbounded key keeps. The first of them has the accumulators of
     * all up to it.
     */
    int tail() {
        return Math.max(1, lagging.stream().mapToInt(each -> each.lag().offset()).max().orElse(0));
    }
}
