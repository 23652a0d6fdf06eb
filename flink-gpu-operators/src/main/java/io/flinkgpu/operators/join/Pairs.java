package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.operators.runtime.Repetition;
import io.flinkgpu.operators.runtime.Workspace;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The {@link Candidates} that satisfy a condition. However many they are, they come in pieces that
 * keep to the limits of a batch.
 */
final class Pairs {
    /**
     * Takes the indexes of one or more pairs, in the order of the probing rows. The workspace lasts
     * for this call.
     */
    interface Receiver {
        void accept(Workspace piece, int[] rows, int[] others);
    }

    private final Workspace work;
    private final int side;
    private final GpuTable rows;
    private final GpuTable others;
    private final Candidates candidates;
    private final @Nullable Expr condition;

    /**
     * The probing rows are of this side. The condition is over the left table's columns and then
     * the right's.
     */
    Pairs(
            Workspace work,
            int side,
            GpuTable rows,
            GpuTable others,
            Candidates candidates,
            @Nullable Expr condition) {
        this.work = work;
        this.side = side;
        this.rows = rows;
        this.others = others;
        this.candidates = candidates;
        this.condition = condition;
    }

    /** The left columns and then the right. A negative index among the others gives NULLs. */
    GpuTable join(Workspace piece, int[] own, int[] theirs) {
        GpuTable one = piece.gather(rows, own);
        GpuTable other = piece.gather(others, theirs);
        return side == 0 ? piece.zip(one, other) : piece.zip(other, one);
    }

    void forEach(Receiver receiver) {
        int capacity = (int) Math.min(work.limits().maxRows(), candidates.pairs());
        if (capacity == 0) {
            return;
        }
        long[] ownBytes = Repetition.rowBytes(work.engine(), rows);
        long[] theirBytes = Repetition.rowBytes(work.engine(), others);
        int[] own = new int[capacity];
        int[] theirs = new int[capacity];
        int size = 0;
        long bytes = 0;
        for (int row = 0; row < rows.rowCount(); row++) {
            for (int place = candidates.from()[row]; place < candidates.to()[row]; place++) {
                own[size] = row;
                theirs[size] = candidates.order()[place];
                bytes += ownBytes[row] + theirBytes[theirs[size]];
                if (++size == capacity || bytes >= work.limits().maxBytes()) {
                    test(Arrays.copyOf(own, size), Arrays.copyOf(theirs, size), receiver);
                    size = 0;
                    bytes = 0;
                }
            }
        }
        if (size > 0) {
            test(Arrays.copyOf(own, size), Arrays.copyOf(theirs, size), receiver);
        }
    }

    /** Gathers only the columns that the condition reads. */
    private void test(int[] own, int[] theirs, Receiver receiver) {
        try (Workspace piece = work.inner()) {
            if (condition == null) {
                receiver.accept(piece, own, theirs);
                return;
            }
            GpuTable left = side == 0 ? rows : others;
            GpuTable right = side == 0 ? others : rows;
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
                    piece.zip(
                            piece.gather(piece.evaluate(left, ofLeft), side == 0 ? own : theirs),
                            piece.gather(
                                    piece.evaluate(
                                            right,
                                            ofRight.stream()
                                                    .map(column -> ExprTrees.shift(column, -width))
                                                    .toList()),
                                    side == 0 ? theirs : own));
            int[] kept =
                    Indexes.of(
                            piece.where(
                                    both,
                                    ExprTrees.replaceColumns(
                                            condition,
                                            column -> ExprTrees.columnFor(column, gathered))));
            if (kept.length > 0) {
                receiver.accept(piece, Indexes.pick(own, kept), Indexes.pick(theirs, kept));
            }
        }
    }

    /**
     * Adds each probing row's matches to {@code ofRows}, and gives the pairs to the receiver if
     * there is one.
     *
     * @return for each of the other rows, its matches among the probing rows that are {@code
     *     counted}
     */
    long[] count(long[] ofRows, IntPredicate counted, @Nullable Receiver receiver) {
        if (receiver == null && condition == null) {
            Arrays.setAll(
                    ofRows, row -> ofRows[row] + candidates.to()[row] - candidates.from()[row]);
            return candidates.timesChosen(others.rowCount(), counted);
        }
        long[] ofOthers = new long[others.rowCount()];
        forEach(
                (piece, own, theirs) -> {
                    for (int pair = 0; pair < own.length; pair++) {
                        ofRows[own[pair]]++;
                        ofOthers[theirs[pair]] += counted.test(own[pair]) ? 1 : 0;
                    }
                    if (receiver != null) {
                        receiver.accept(piece, own, theirs);
                    }
                });
        return ofOthers;
    }

    /**
     * Like {@link #forEach}, but if it is {@code outer}, a probing row without a match comes in its
     * place, with -1 for the other.
     */
    void inOrder(boolean outer, Receiver receiver) {
        if (!outer) {
            forEach(receiver);
            return;
        }
        int[] next = {0};
        forEach(
                (piece, own, theirs) -> {
                    IntStream.Builder allOwn = IntStream.builder();
                    IntStream.Builder allTheirs = IntStream.builder();
                    for (int pair = 0; pair < own.length; pair++) {
                        for (; next[0] < own[pair]; next[0]++) {
                            allOwn.add(next[0]);
                            allTheirs.add(-1);
                        }
                        next[0] = own[pair] + 1;
                        allOwn.add(own[pair]);
                        allTheirs.add(theirs[pair]);
                    }
                    inPaddedPieces(allOwn.build().toArray(), allTheirs.build().toArray(), receiver);
                });
        int[] rest = IntStream.range(next[0], rows.rowCount()).toArray();
        inPaddedPieces(rest, Arrays.stream(rest).map(row -> -1).toArray(), receiver);
    }

    /** Cuts pairs once more, since the NULLs of those without a match take room too. */
    private void inPaddedPieces(int[] own, int[] theirs, Receiver receiver) {
        int most = work.limits().rowsOfSize((double) Layout.fixedBytes(others.schema()));
        for (int from = 0, to; from < own.length; from = to) {
            to = from + Math.min(most, own.length - from);
            try (Workspace piece = work.inner()) {
                receiver.accept(
                        piece,
                        Arrays.copyOfRange(own, from, to),
                        Arrays.copyOfRange(theirs, from, to));
            }
        }
    }
}
