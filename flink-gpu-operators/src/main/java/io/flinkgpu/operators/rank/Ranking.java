package io.flinkgpu.operators.rank;

import io.flinkgpu.core.engine.Direction;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Sorts {@link KeyedRows} in the order of a Top-N, and drops those beyond its last rank. Ties are
 * broken by the rows' {@link KeyedRows#ARRIVAL} number, which is negated for a retraction.
 */
record Ranking(TopN top, KeyedRows rows) implements Serializable {
    /** Returns whether the results have a column for the rank. */
    boolean hasRankColumn() {
        return top.results().getFieldCount() > rows.columns().getFieldCount();
    }

    /**
     * Returns the specification of a state. {@code kind} is stored in it and compared on restore.
     */
    TableStateSpec stateSpec(String name, String kind) {
        return TableStateSpec.of(
                name,
                rows.schema(),
                String.format(
                                "the first %d of %s %s in the order of %s, %s",
                                top.last(),
                                kind,
                                rows,
                                KeyedRows.describe(
                                        top.order().stream().map(SortKey::value).toList()),
                                top.order().stream()
                                        .map(
                                                key ->
                                                        (key.direction().descending()
                                                                        ? "DESC"
                                                                        : "ASC")
                                                                + (key.direction().nullsLast()
                                                                        ? " NULLS LAST"
                                                                        : ""))
                                        .toList())
                        + (top.latestFirst() ? ", the latest first" : ""));
    }

    /**
     * Groups the rows by key, and sorts each key's rows from the best on.
     *
     * @param before sort keys that take precedence over the Top-N's order
     */
    Grouping arrange(BatchScope work, GpuTable table, SortKey... before) {
        List<SortKey> keys = new ArrayList<>(List.of(before));
        top.order()
                .forEach(
                        key ->
                                keys.add(
                                        new SortKey(
                                                Comparables.forSorting(
                                                        rows.shiftPastHeader(key.value())),
                                                key.direction())));
        keys.add(
                new SortKey(
                        Exprs.call(Op.ABS, Exprs.BIGINT, KeyedRows.bigintColumn(KeyedRows.ARRIVAL)),
                        top.latestFirst() ? Direction.DESCENDING : Direction.ASCENDING));
        return work.groupAndSort(table, rows.identity(), keys);
    }

    /** Returns, in their original order, those of some inserts whose rank is at most the last. */
    GpuTable keepTopRows(BatchScope work, GpuTable table) {
        return work.keepRows(table, best(arrange(work, table)));
    }

    /**
     * Drops a batch's inserts beyond the last rank before the shuffle. The rows have no arrival
     * numbers yet, so their positions in the batch break ties.
     */
    GpuTable keepTopRowsOfBatch(BatchScope work, GpuTable batch) {
        return batch.rowCount() <= top.last()
                ? batch
                : work.keepRows(
                        batch,
                        best(
                                arrange(
                                        work,
                                        work.replaceColumn(
                                                batch,
                                                KeyedRows.ARRIVAL,
                                                Indexes.longRange(0, batch.rowCount())))));
    }

    private BitSet best(Grouping keys) {
        BitSet best = new BitSet(keys.order().length);
        for (int key = 0; key < keys.count(); key++) {
            int start = keys.starts()[key];
            for (int place = start;
                    place < keys.starts()[key + 1] && place - start < top.last();
                    place++) {
                best.set(keys.order()[place]);
            }
        }
        return best;
    }

    /**
     * Returns the result rows for the {@code wanted} rows, with these ranks if the results have
     * any.
     */
    GpuTable results(BatchScope work, GpuTable table, int[] wanted, LongStream ranks) {
        GpuTable columns = work.gather(rows.columnsOf(work, table), wanted);
        return hasRankColumn() && wanted.length > 0
                ? work.appendColumn(columns, HostColumn.ofLongs(ranks.toArray()))
                : columns;
    }
}
