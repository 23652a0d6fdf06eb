package io.flinkgpu.operators.group;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.KeySet;
import io.flinkgpu.state.table.Match;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;

/**
 * The values of a MIN, MAX, FIRST_VALUE or LAST_VALUE under retraction. They are a log, of which a
 * key's part is read only when its result may have been retracted, or to merge it. An entry has the
 * header, the keys, a value and a weight, which is negative for a retraction.
 */
abstract sealed class RetractableValues permits ExtremeValues, OrderedValues {
    /**
     * @param best the accumulator of the result, in the totals
     * @param lost the accumulator that reduces retracted values in the same way
     */
    record Spec(TableStateSpec state, Reduction reduction, Expr.Column best, Expr.Column lost)
            implements Serializable {
        /** {@code arrivals} gives numbers for so many rows, above all that it gave before. */
        RetractableValues open(IndexedState log, boolean expiring, IntFunction<long[]> arrivals) {
            return reduction == Reduction.MIN || reduction == Reduction.MAX
                    ? new ExtremeValues(this, log, expiring)
                    : new OrderedValues(this, log, arrivals);
        }
    }

    final Spec spec;
    final IndexedState log;
    final int weightColumn;

    /** The hash and the keys, in the log as in the totals. */
    final List<Expr> identity;

    RetractableValues(Spec spec, IndexedState log) {
        this.spec = spec;
        this.log = log;
        this.weightColumn = spec.state().schema().getFieldCount() - 1;
        this.identity =
                Exprs.columns(spec.state().schema()).subList(KeyedRows.HASH, weightColumn - 1);
    }

    /**
     * Takes a batch's entries, and returns its merged totals with the right result for each key.
     *
     * @param entries in the order of their rows, each with a weight of 1 or -1
     * @param before the totals of the batch's keys before it
     */
    abstract GpuTable update(Workspace work, GpuTable entries, GpuTable before, GpuTable merged);

    /** Forgets all values of these keys. */
    final void clear(KeySet keys) {
        log.remove(keys, identity.subList(1, identity.size()));
    }

    /** Computes the results of some keys from their part of the log. */
    interface Recomputation {
        /**
         * Returns rows of the {@link #identity}, {@link Spec#best} and {@link Spec#lost}.
         *
         * @param hashes those of the keys, sorted
         */
        GpuTable apply(Workspace step, long[] hashes, Match entries);
    }

    /** The totals, with new accumulators where they are stale. The others have lost nothing. */
    final GpuTable corrected(Workspace work, GpuTable totals, Expr stale, Recomputation anew) {
        long[] hashes = work.longs(work.filter(totals, stale), KeyedRows.HASH);
        List<GpuTable> parts = new ArrayList<>();
        log.findWhole(
                hashes,
                (asked, found) -> {
                    long[] own = asked.stream().mapToLong(at -> hashes[at]).sorted().toArray();
                    try (Workspace step = work.inner()) {
                        parts.add(work.own(anew.apply(step, own, found).retain()));
                    }
                });
        List<Expr> columns = new ArrayList<>(Exprs.columns(totals.schema()));
        int lostColumn = spec.lost().path().get(0);
        if (parts.isEmpty()) {
            columns.set(lostColumn, Exprs.nullOf(spec.lost().type()));
            return work.evaluate(totals, columns);
        }
        GpuTable results = work.concatenate(parts);
        int count = results.rowCount();
        Groups keys =
                work.groups(
                        List.of(
                                work.columns(results, 0, identity.size()),
                                work.evaluate(totals, identity)));
        int[] resultOfKey = keys.lastRows(0, count);
        GpuTable both =
                work.zip(
                        totals,
                        work.gather(
                                work.columns(results, identity.size(), identity.size() + 2),
                                Arrays.stream(keys.ids())
                                        .skip(count)
                                        .map(key -> resultOfKey[key])
                                        .toArray()));
        columns.set(
                spec.best().path().get(0),
                new Expr.Case(stale, Exprs.column(both.schema(), columns.size()), spec.best()));
        columns.set(
                lostColumn, Exprs.onlyIf(stale, Exprs.column(both.schema(), columns.size() + 1)));
        return work.evaluate(both, columns);
    }
}
