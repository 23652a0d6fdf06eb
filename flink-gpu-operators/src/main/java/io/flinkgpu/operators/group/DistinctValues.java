package io.flinkgpu.operators.group;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * The values of one argument of DISTINCT calls. A row has the header, the keys, a value, and how
 * often that has passed each of the calls' filters. Its hash is of the keys and the value, so a
 * batch reads only the values that it has itself.
 */
final class DistinctValues {
    /**
     * @param firstAccumulator where the calls' accumulators begin in the totals
     * @param changes what each of those gets from a value's {@link Totals.Update#pairs}
     */
    record Spec(TableStateSpec state, int firstAccumulator, List<Expr> changes)
            implements Serializable {}

    private final Spec spec;
    private final Totals values;
    private final Expr changed;

    DistinctValues(Spec spec, IndexedState state, boolean expiring) {
        this.spec = spec;
        List<Expr> columns = Exprs.columns(spec.state().schema());
        List<Expr> present =
                columns
                        .subList(columns.size() - spec.state().reductions().size(), columns.size())
                        .stream()
                        .map(DistinctValues::isPresent)
                        .toList();
        this.values =
                new Totals(
                        state,
                        spec.state(),
                        present.stream()
                                .reduce((one, other) -> Exprs.logic(Op.OR, one, other))
                                .orElseThrow(),
                        expiring);
        this.changed =
                Comparables.differ(
                        present,
                        present.stream()
                                .map(each -> ExprTrees.shift(each, columns.size()))
                                .toList());
    }

    /** Never NULL. */
    static Expr isPresent(Expr count) {
        return Exprs.coalesce(
                Exprs.compare(Op.GREATER, count, Exprs.literal(0L)), Exprs.literal(false));
    }

    /**
     * Takes a batch's values, and returns partial results with this schema for those that have come
     * or gone.
     */
    GpuTable update(Workspace work, GpuTable batch, long now, TableStateSpec totals) {
        Totals.Update update =
                values.merge(
                        work,
                        work.longs(batch, KeyedRows.HASH),
                        List.of(batch),
                        now,
                        UnaryOperator.identity());
        List<Expr> columns = GroupOperator.partial(totals, spec.firstAccumulator(), spec.changes());
        int keysEnd = columns.size() - totals.reductions().size();
        columns.set(KeyedRows.HASH, KeyHash.of(columns.subList(KeyedRows.HEADER.size(), keysEnd)));
        return work.evaluate(work.filter(update.pairs(), changed), columns);
    }
}
