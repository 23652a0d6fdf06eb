package io.flinkgpu.operators.group;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.Kinds;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Match;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * The values of a MIN, MAX, FIRST_VALUE or LAST_VALUE under retraction. They are a log, of which a
 * key's part is read only when its result may have been retracted, or to merge it. An entry has the
 * header, the keys, a value and a weight, which is negative for a retraction. Its size is a count,
 * or where order matters the number of its arrival.
 */
final class RetractableValues {
    /**
     * @param best the accumulator of the result, in the totals
     * @param lost the same reduction of a batch's retractions. It is NULL in state.
     */
    record Spec(TableStateSpec state, Reduction reduction, Expr.Column best, Expr.Column lost)
            implements Serializable {}

    private final Spec spec;
    private final IndexedState log;
    private final boolean expiring;
    private final boolean ordered;
    private final int weight;

    /** The hash and the keys, in the log as in the totals. */
    private final List<Expr> identity;

    /** The hashes whose entries the next correction merges in any case. */
    private long[] dueForMerging = {};

    RetractableValues(Spec spec, IndexedState log, boolean expiring) {
        this.expiring = expiring;
        this.spec = spec;
        this.log = log;
        this.ordered = spec.reduction() == Reduction.FIRST || spec.reduction() == Reduction.LAST;
        this.weight = spec.state().schema().getFieldCount() - 1;
        this.identity = Exprs.columns(spec.state().schema()).subList(KeyedRows.HASH, weight - 1);
    }

    /** Adds entries, with the numbers of their arrival. */
    void add(Workspace work, GpuTable entries, long[] arrivals) {
        long[] weights = work.longs(entries, weight);
        if (ordered) {
            Arrays.setAll(arrivals, row -> arrivals[row] * weights[row]);
            log.appendUntidily(work.with(entries, weight, arrivals));
            return;
        }
        log.appendUntidily(entries);
        long[] hashes = work.longs(entries, KeyedRows.HASH);
        // A retraction must not outlive what it takes back, or it would take a later value.
        LongStream retracted =
                IntStream.range(0, hashes.length)
                        .filter(row -> expiring && weights[row] <= 0)
                        .mapToLong(row -> hashes[row]);
        dueForMerging =
                LongStream.concat(Arrays.stream(log.dueForMerging(hashes)), retracted).toArray();
    }

    /** The totals of a batch's keys, with the result read anew for those that may have lost it. */
    GpuTable correct(Workspace work, GpuTable totals) {
        Expr anyLost = Exprs.isNotNull(spec.lost());
        Expr stale =
                ordered
                        ? anyLost
                        : Exprs.coalesce(
                                Exprs.compare(
                                        spec.reduction() == Reduction.MAX
                                                ? Op.GREATER_OR_EQUAL
                                                : Op.LESS_OR_EQUAL,
                                        spec.lost(),
                                        spec.best()),
                                anyLost);
        long[] hashes =
                LongStream.concat(
                                Arrays.stream(
                                        work.longs(work.filter(totals, stale), KeyedRows.HASH)),
                                Arrays.stream(dueForMerging))
                        .toArray();
        dueForMerging = new long[0];
        List<GpuTable> parts = new ArrayList<>();
        log.findWhole(
                hashes,
                (asked, found) -> {
                    try (Workspace step = work.inner()) {
                        GpuTable left = ordered ? cancel(step, found) : merge(step, found);
                        parts.add(
                                work.own(
                                        step.aggregate(
                                                        step.columns(left, KeyedRows.HASH, weight),
                                                        List.of(spec.reduction()))
                                                .retain()));
                    }
                });

        List<Expr> columns = new ArrayList<>(Exprs.columns(totals.schema()));
        columns.set(spec.lost().path().get(0), Exprs.nullOf(spec.lost().type()));
        if (parts.isEmpty()) {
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
        GpuTable anew =
                work.gather(
                        work.columns(results, identity.size(), identity.size() + 1),
                        Arrays.stream(keys.ids())
                                .skip(count)
                                .map(key -> resultOfKey[key])
                                .toArray());
        GpuTable both = work.zip(totals, anew);
        columns.set(
                spec.best().path().get(0),
                new Expr.Case(stale, Exprs.column(both.schema(), columns.size()), spec.best()));
        return work.evaluate(both, columns);
    }

    /** Leaves one entry for each value that is still there, and returns those. */
    private GpuTable merge(Workspace work, Match found) {
        // The time goes last and back again, so that a value lives as long as its latest entry.
        List<Expr> columns = new ArrayList<>(Exprs.columns(spec.state().schema()));
        columns.add(columns.remove(KeyedRows.TIME));
        GpuTable merged =
                work.aggregate(
                        work.evaluate(found.rows(), columns),
                        List.of(Reduction.SUM, Reduction.MAX));
        List<Expr> back = new ArrayList<>(Exprs.columns(merged.schema()));
        back.add(KeyedRows.TIME, back.remove(weight));
        GpuTable left =
                work.evaluate(
                        work.filter(merged, DistinctValues.isPresent(back.get(weight))), back);
        if (left.rowCount() < found.rows().rowCount()) {
            found.remove();
            log.appendUntidily(left);
        }
        return left;
    }

    /**
     * Leaves the entries that were not retracted, and returns those in the order of their arrival.
     */
    private GpuTable cancel(Workspace work, Match found) {
        GpuTable entries = found.rows();
        List<Expr> columns = Exprs.columns(entries.schema());
        long[] weights = work.longs(entries, weight);
        int[] order =
                work.order(
                        entries,
                        List.of(
                                SortKey.ascending(
                                        Exprs.call(Op.ABS, Exprs.BIGINT, columns.get(weight)))));
        BitSet left =
                Kinds.cancel(
                        work.groups(entries, columns.subList(KeyedRows.HASH, weight)),
                        order,
                        row -> weights[row] < 0);
        IntPredicate stays = row -> left.get(row) && weights[row] > 0;
        found.remove(stays.negate());
        return work.gather(entries, Arrays.stream(order).filter(stays).toArray());
    }
}
