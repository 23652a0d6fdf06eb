package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What all joins do with the rows of their two sides: pair them by key, and give them the columns
 * of a result.
 */
record Matcher(JoinType type, List<KeyedRows> sides, @Nullable Expr condition)
        implements Serializable {
    KeyedRows side(int side) {
        return sides.get(side);
    }

    List<Expr> expressions() {
        return Stream.ofNullable(condition).toList();
    }

    TableStateSpec stateOf(int side, String kind) {
        return TableStateSpec.of(
                side == 0 ? "left" : "right",
                side(side).schema(),
                type + " " + kind + " of " + side(side));
    }

    /**
     * Pairs of rows of one side with those of the other that have their keys, which come in this
     * order.
     */
    Candidates candidates(
            Workspace work, int side, GpuTable rows, GpuTable others, int[] othersInOrder) {
        return Candidates.byKey(
                work.groups(
                        List.of(
                                work.evaluate(others, keysOf(1 - side)),
                                work.evaluate(rows, keysOf(side)))),
                others.rowCount(),
                othersInOrder);
    }

    Candidates candidates(Workspace work, int side, GpuTable rows, GpuTable others) {
        return candidates(work, side, rows, others, Indexes.range(others.rowCount()));
    }

    private List<Expr> keysOf(int side) {
        return Stream.concat(
                        Stream.of(KeyedRows.header(KeyedRows.HASH)),
                        side(side).encodedKeys().stream())
                .toList();
    }

    Pairs pairs(Workspace work, int side, GpuTable rows, GpuTable others, Candidates candidates) {
        return new Pairs(
                work,
                side,
                side(side).columnsOf(work, rows),
                side(1 - side).columnsOf(work, others),
                candidates,
                condition);
    }

    /** Those of a side's rows, with so many matches each, that are results by themselves. */
    int[] whichAlone(long[] matches) {
        return IntStream.range(0, matches.length)
                .filter(row -> type.isAlone(matches[row]))
                .toArray();
    }

    /**
     * Takes the results of some rows, and the indexes of those. The workspace lasts for this call.
     */
    interface AloneReceiver {
        void accept(Workspace piece, GpuTable results, int[] rows);
    }

    /**
     * Gives the results that some rows of one side are by themselves. They come in pieces, since
     * the NULLs for a wide other side can take far more room than the rows.
     */
    void alone(Workspace work, int side, GpuTable rows, int[] wanted, AloneReceiver receiver) {
        long padding = type.givesPairs() ? Layout.fixedBytes(side(1 - side).columns()) : 0;
        int most = work.limits().rowsOfSize((double) padding);
        for (int from = 0, to; from < wanted.length; from = to) {
            to = from + Math.min(most, wanted.length - from);
            try (Workspace piece = work.inner()) {
                int[] some = Arrays.copyOfRange(wanted, from, to);
                receiver.accept(piece, padded(piece, side, rows, some), some);
            }
        }
    }

    private GpuTable padded(Workspace work, int side, GpuTable rows, int[] wanted) {
        GpuTable own = work.gather(side(side).columnsOf(work, rows), wanted);
        if (!type.givesPairs()) {
            return own;
        }
        GpuTable nulls =
                work.gather(HostTable.nulls(side(1 - side).columns()), new int[wanted.length]);
        return side == 0 ? work.zip(own, nulls) : work.zip(nulls, own);
    }
}
