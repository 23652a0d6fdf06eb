package io.flinkgpu.operators.group;

import static java.util.Objects.requireNonNull;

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
import io.flinkgpu.state.table.KeySet;
import io.flinkgpu.state.table.Match;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.BitSet;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The values of one argument of DISTINCT calls. A row has the header, the keys, a value, and how
 * often that has passed each of the calls' filters. Its hash is of the keys and the value, so a
 * batch reads only the values that it has itself. As in Flink, a value that was retracted before it
 * came has a negative count, which later inserts must make up for.
 */
final class DistinctValues {
    /**
     * @param index the state of the {@link DistinctIndex}; null without retractions
     * @param firstAccumulator where the calls' accumulators begin in the totals
     * @param changes what each of those gets from a value's {@link Totals.Update#pairs}
     */
    record Spec(
            TableStateSpec state,
            @Nullable TableStateSpec index,
            int firstAccumulator,
            List<Expr> changes)
            implements Serializable {}

    private final Spec spec;
    private final Totals values;
    private final Expr changed;
    private final @Nullable DistinctIndex index;
    private final boolean expiring;

    DistinctValues(Spec spec, IndexedState state, @Nullable DistinctIndex index, boolean expiring) {
        this.spec = spec;
        this.index = index;
        this.expiring = expiring;
        List<Expr> columns = Exprs.columns(spec.state().schema());
        List<Expr> counts =
                columns.subList(columns.size() - spec.state().reductions().size(), columns.size());
        List<Expr> present = counts.stream().map(DistinctValues::isPresent).toList();
        Expr anyCount =
                Exprs.balanced(
                        Op.OR,
                        counts.stream()
                                .map(count -> Exprs.compare(Op.NOT_EQUAL, count, Exprs.literal(0L)))
                                .toList());
        this.values = new Totals(state, spec.state(), anyCount, expiring);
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
        Match found = work.own(values.state.find(work.longs(batch, KeyedRows.HASH)));
        Totals.Update update =
                values.merge(
                        work, found, found.rows(), List.of(batch), now, UnaryOperator.identity());
        if (index != null) {
            // Only a value that comes or goes is news, unless it has begun a new time to live.
            BitSet news = (BitSet) update.had().clone();
            if (expiring) {
                news.or(update.has());
            } else {
                news.xor(update.has());
            }
            index.record(work, update.pairs(), news, update.has());
        }
        List<Expr> columns = GroupOperator.partial(totals, spec.firstAccumulator(), spec.changes());
        int keysEnd = columns.size() - totals.reductions().size();
        columns.set(KeyedRows.HASH, KeyHash.of(columns.subList(KeyedRows.HEADER.size(), keysEnd)));
        return work.evaluate(work.filter(update.pairs(), changed), columns);
    }

    /** Forgets all values of these keys. */
    void clear(Workspace work, KeySet keys) {
        requireNonNull(index).removeValues(work, keys, values.state);
    }

    /** Fills the index where state was restored from a release that kept none. */
    void completeIndex(Workspace work) {
        if (index != null) {
            index.fillIfEmpty(work, values.state);
        }
    }
}
