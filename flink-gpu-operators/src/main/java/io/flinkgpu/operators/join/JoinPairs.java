package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowRepeater;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The pairs of a probe row and a build row that match: the {@link JoinCandidates} that satisfy the
 * join condition. However many there are, they are computed in parts that keep to the limits of a
 * batch. A consumer gets each part as two arrays of row indexes, and calls {@link #gatherResults}
 * for the result table.
 *
 * <p>An operator creates one for each probe, and uses it on the task's thread. It borrows both
 * tables, so it must not outlive the {@link BatchScope} that owns them.
 */
final class JoinPairs {
    /**
     * Receives one or more pairs in the order of the probe rows: pair {@code i} consists of {@code
     * probeIndexes[i]} and {@code buildIndexes[i]}. The {@link BatchScope} is closed after the
     * call.
     */
    interface PairConsumer {
        void accept(BatchScope partScope, int[] probeIndexes, int[] buildIndexes);
    }

    private final BatchScope work;
    private final int probeSide;
    private final GpuTable probeRows;
    private final GpuTable buildRows;
    private final JoinCandidates candidates;
    private final @Nullable Expr condition;

    /**
     * Creates the pairs of two tables that have only the relations' own columns.
     *
     * @param probeSide the side of the probe rows: 0 is the left, and 1 the right
     * @param condition over the left columns and then the right ones; null if all candidates match
     */
    JoinPairs(
            BatchScope work,
            int probeSide,
            GpuTable probeRows,
            GpuTable buildRows,
            JoinCandidates candidates,
            @Nullable Expr condition) {
        this.work = work;
        this.probeSide = probeSide;
        this.probeRows = probeRows;
        this.buildRows = buildRows;
        this.candidates = candidates;
        this.condition = condition;
    }

    /**
     * Gathers the result rows of some pairs: the left columns and then the right ones. A negative
     * build index gives NULLs.
     */
    GpuTable gatherResults(BatchScope partScope, int[] probeIndexes, int[] buildIndexes) {
        GpuTable probeColumns = partScope.gather(probeRows, probeIndexes);
        GpuTable buildColumns = partScope.gather(buildRows, buildIndexes);
        return probeSide == 0
                ? partScope.zip(probeColumns, buildColumns)
                : partScope.zip(buildColumns, probeColumns);
    }

    /** Passes all matching pairs to the consumer, a part at a time. */
    void forEach(PairConsumer consumer) {
        int capacity = (int) Math.min(work.limits().maxRows(), candidates.pairCount());
        if (capacity == 0) {
            return;
        }
        long[] probeBytes = RowRepeater.rowBytes(work.engine(), probeRows);
        long[] buildBytes = RowRepeater.rowBytes(work.engine(), buildRows);
        int[] probeIndexes = new int[capacity];
        int[] buildIndexes = new int[capacity];
        int size = 0;
        long bytes = 0;
        for (int row = 0; row < probeRows.rowCount(); row++) {
            for (int position = candidates.from()[row];
                    position < candidates.to()[row];
                    position++) {
                probeIndexes[size] = row;
                buildIndexes[size] = candidates.order()[position];
                bytes += probeBytes[row] + buildBytes[buildIndexes[size]];
                if (++size == capacity || bytes >= work.limits().maxBytes()) {
                    testCondition(
                            Arrays.copyOf(probeIndexes, size),
                            Arrays.copyOf(buildIndexes, size),
                            consumer);
                    size = 0;
                    bytes = 0;
                }
            }
        }
        if (size > 0) {
            testCondition(
                    Arrays.copyOf(probeIndexes, size), Arrays.copyOf(buildIndexes, size), consumer);
        }
    }

    /**
     * Tests the condition on some candidates, and passes those that satisfy it to the consumer. It
     * gathers only the columns that the condition reads.
     */
    private void testCondition(int[] probeIndexes, int[] buildIndexes, PairConsumer consumer) {
        try (BatchScope partScope = work.inner()) {
            if (condition == null) {
                consumer.accept(partScope, probeIndexes, buildIndexes);
                return;
            }
            GpuTable left = probeSide == 0 ? probeRows : buildRows;
            GpuTable right = probeSide == 0 ? buildRows : probeRows;
            int width = left.schema().getFieldCount();
            List<Expr> read =
                    ExprTrees.nodes(condition).stream()
                            .filter(Expr.Column.class::isInstance)
                            .distinct()
                            .toList();
            List<Expr> ofLeft =
                    read.stream()
                            .filter(column -> ((Expr.Column) column).path().get(0) < width)
                            .toList();
            List<Expr> ofRight = read.stream().filter(column -> !ofLeft.contains(column)).toList();
            List<Expr> gathered = new ArrayList<>(ofLeft);
            gathered.addAll(ofRight);
            GpuTable both =
                    partScope.zip(
                            partScope.gather(
                                    partScope.evaluate(left, ofLeft),
                                    probeSide == 0 ? probeIndexes : buildIndexes),
                            partScope.gather(
                                    partScope.evaluate(
                                            right,
                                            ofRight.stream()
                                                    .map(column -> ExprTrees.shift(column, -width))
                                                    .toList()),
                                    probeSide == 0 ? buildIndexes : probeIndexes));
            int[] kept =
                    Indexes.of(
                            partScope.rowsWhere(
                                    both,
                                    ExprTrees.replaceColumns(
                                            condition,
                                            column -> ExprTrees.columnFor(column, gathered))));
            if (kept.length > 0) {
                consumer.accept(
                        partScope,
                        Indexes.pick(probeIndexes, kept),
                        Indexes.pick(buildIndexes, kept));
            }
        }
    }

    /**
     * Counts the matches on both sides, and passes the pairs to the consumer if there is one.
     *
     * @param probeMatches each probe row's number of matches is added to this array
     * @param counted the probe rows that count towards the returned numbers
     * @return for each build row, its number of matches among the counted probe rows
     */
    long[] countMatches(
            long[] probeMatches, IntPredicate counted, @Nullable PairConsumer consumer) {
        if (consumer == null && condition == null) {
            Arrays.setAll(
                    probeMatches,
                    row -> probeMatches[row] + candidates.to()[row] - candidates.from()[row]);
            return candidates.countPerBuildRow(buildRows.rowCount(), counted);
        }
        long[] buildMatches = new long[buildRows.rowCount()];
        forEach(
                (partScope, probeIndexes, buildIndexes) -> {
                    for (int pair = 0; pair < probeIndexes.length; pair++) {
                        probeMatches[probeIndexes[pair]]++;
                        buildMatches[buildIndexes[pair]] +=
                                counted.test(probeIndexes[pair]) ? 1 : 0;
                    }
                    if (consumer != null) {
                        consumer.accept(partScope, probeIndexes, buildIndexes);
                    }
                });
        return buildMatches;
    }

    /**
     * Passes all matching pairs to the consumer, in the order of the probe rows. If {@code outer}
     * is true, each probe row without a match comes at its place in that order, with a build index
     * of -1.
     */
    void forEachInProbeOrder(boolean outer, PairConsumer consumer) {
        if (!outer) {
            forEach(consumer);
            return;
        }
        int[] nextProbeRow = {0};
        forEach(
                (partScope, probeIndexes, buildIndexes) -> {
                    IntStream.Builder paddedProbe = IntStream.builder();
                    IntStream.Builder paddedBuild = IntStream.builder();
                    for (int pair = 0; pair < probeIndexes.length; pair++) {
                        for (; nextProbeRow[0] < probeIndexes[pair]; nextProbeRow[0]++) {
                            paddedProbe.add(nextProbeRow[0]);
                            paddedBuild.add(-1);
                        }
                        nextProbeRow[0] = probeIndexes[pair] + 1;
                        paddedProbe.add(probeIndexes[pair]);
                        paddedBuild.add(buildIndexes[pair]);
                    }
                    inPaddedPieces(
                            paddedProbe.build().toArray(), paddedBuild.build().toArray(), consumer);
                });
        int[] rest = IntStream.range(nextProbeRow[0], probeRows.rowCount()).toArray();
        inPaddedPieces(rest, Arrays.stream(rest).map(row -> -1).toArray(), consumer);
    }

    /** Cuts pairs into parts again, since the NULLs of unmatched probe rows take memory too. */
    private void inPaddedPieces(int[] probeIndexes, int[] buildIndexes, PairConsumer consumer) {
        int maxRows = work.limits().rowsPerBatch((double) Layout.fixedBytes(buildRows.schema()));
        for (int from = 0, to; from < probeIndexes.length; from = to) {
            to = from + Math.min(maxRows, probeIndexes.length - from);
            try (BatchScope partScope = work.inner()) {
                consumer.accept(
                        partScope,
                        Arrays.copyOfRange(probeIndexes, from, to),
                        Arrays.copyOfRange(buildIndexes, from, to));
            }
        }
    }
}
