package io.flinkgpu.operators.window;

import io.flinkgpu.core.engine.Direction;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.RetractableMinMax;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowGroups;
import io.flinkgpu.operators.runtime.SortKey;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Computes MIN and MAX in windows over an input with retractions. Where a retraction matches no
 * insert, Flink's result depends on the order of the rows: it applies them one by one to their
 * slice of the window, and then merges the slices. {@link RetractableMinMax} has its rules.
 *
 * <p>So these partial results have two more key columns: their slice and their arrival number. The
 * number keeps a row from merging with others until {@link #compact} has replayed it. That leaves a
 * count for each value, with NULL for the number. A result that does not follow from the counts is
 * kept as an insert of that value with the number 0, and the value's count is reduced by one.
 *
 * @param leading the number of leading columns, which identify a row's window and key
 * @param sliceColumn the position of the slice, a BIGINT, which the arrival number follows. A NULL
 *     slice comes before all others, and rows from a release without these columns have one.
 * @param reductions the reductions of the accumulators, which are the last columns
 */
record WindowMinMax(int leading, int sliceColumn, List<Reduction> reductions, List<Call> calls)
        implements Serializable {
    /** The number of further key columns: the slice and the arrival number. */
    static final int COLUMNS = 2;

    private static final Expr NULL = Exprs.nullOf(Exprs.BIGINT);

    /**
     * A MIN or MAX.
     *
     * @param count the index of the accumulator that counts its values
     */
    record Call(Reduction reduction, int valueColumn, int count) implements Serializable {}

    Expr slice() {
        return new Expr.Column(List.of(sliceColumn), Exprs.BIGINT, "the slice");
    }

    private Expr arrival() {
        return new Expr.Column(List.of(sliceColumn + 1), Exprs.BIGINT, "the arrival");
    }

    /**
     * Sets the slice and the arrival number of newly arrived rows, which are unmerged and in order.
     */
    GpuTable stamp(BatchScope work, GpuTable rows, Expr slice, long[] arrivals) {
        List<Expr> columns = new ArrayList<>(Exprs.columns(rows.schema()));
        columns.set(sliceColumn, slice);
        return work.replaceColumn(work.evaluate(rows, columns), sliceColumn + 1, arrivals);
    }

    /** Merges all slices of windows that have closed. */
    GpuTable close(BatchScope work, GpuTable rows, boolean latestSliceFirst) {
        return compact(work, rows, NULL, latestSliceFirst);
    }

    /**
     * Replays the rows that have arrival numbers, and replaces them by a count for each value.
     *
     * @param rows all rows that state has for their leading columns
     * @param target the slice that each row is merged into, as an expression over the rows
     */
    GpuTable compact(BatchScope work, GpuTable rows, Expr target, boolean latestSliceFirst) {
        List<Expr> columns = Exprs.columns(rows.schema());
        int firstAccumulator = columns.size() - reductions.size();
        List<Expr> counted = new ArrayList<>(columns);
        counted.set(sliceColumn, target);
        counted.set(sliceColumn + 1, NULL);
        List<GpuTable> parts = new ArrayList<>(List.of(work.evaluate(rows, counted)));
        for (Call call : calls) {
            int countColumn = firstAccumulator + call.count();
            GpuTable results =
                    unmatchedResults(
                            work, rows, call, columns.get(countColumn), target, latestSliceFirst);
            List<Expr> single = new ArrayList<>(counted);
            for (int column = firstAccumulator; column < single.size(); column++) {
                single.set(column, Exprs.nullOf(single.get(column).type()));
            }
            single.set(countColumn, Exprs.literal(-1L));
            parts.add(work.evaluate(results, List.copyOf(single)));
            single.set(countColumn, Exprs.literal(1L));
            single.set(sliceColumn + 1, Exprs.literal(0L));
            parts.add(work.evaluate(results, single));
        }
        return work.aggregate(work.concatenate(parts), reductions);
    }

    /**
     * Returns, for each target slice whose result has no positive count, a row with that result.
     */
    private GpuTable unmatchedResults(
            BatchScope work,
            GpuTable all,
            Call call,
            Expr count,
            Expr target,
            boolean latestSliceFirst) {
        List<BitSet> tests =
                work.rowsWhereEach(
                        all,
                        List.of(
                                Exprs.isNotNull(count),
                                Exprs.compare(Op.LESS, count, Exprs.literal(0L))));
        if (tests.get(1).isEmpty()) {
            return work.gather(all, new int[0]);
        }
        GpuTable rows = work.keepRows(all, tests.get(0));
        Expr value = Exprs.column(rows.schema(), call.valueColumn());
        RowGroups slices = groupsBy(work, rows, slice());
        RetractableMinMax ofSlice =
                RetractableMinMax.over(work, rows, slices, value, call.reduction());
        replay(work, rows, count, ofSlice);

        RowGroups targets = groupsBy(work, rows, target);
        RetractableMinMax ofTarget =
                RetractableMinMax.over(work, rows, targets, value, call.reduction());
        BitSet merged = new BitSet();
        SortKey bySlice = new SortKey(slice(), new Direction(latestSliceFirst, false));
        for (int row : work.sortOrder(rows, List.of(bySlice))) {
            int slice = slices.ids()[row];
            if (!merged.get(slice)) {
                merged.set(slice);
                ofTarget.merge(targets.ids()[row], ofSlice, slice);
            }
        }
        return work.gather(
                rows,
                IntStream.range(0, targets.count())
                        .filter(ofTarget::isResultUnmatched)
                        .map(ofTarget::result)
                        .toArray());
    }

    private RowGroups groupsBy(BatchScope work, GpuTable rows, Expr slice) {
        return work.groups(
                rows,
                Stream.concat(
                                Exprs.columns(rows.schema()).stream().limit(leading),
                                Stream.of(slice))
                        .toList());
    }

    private void replay(BatchScope work, GpuTable rows, Expr count, RetractableMinMax extreme) {
        long[] counts = work.longs(rows, count);
        BitSet single = work.rowsWhere(rows, Exprs.isNotNull(arrival()));
        for (int row = 0; row < counts.length; row++) {
            if (!single.get(row)) {
                extreme.restoreCount(row, counts[row]);
            }
        }
        extreme.restoreResultsFromCounts();
        for (int row : work.sortOrder(rows, List.of(SortKey.ascending(arrival())))) {
            if (single.get(row)) {
                extreme.apply(row, counts[row] < 0);
            }
        }
    }
}
