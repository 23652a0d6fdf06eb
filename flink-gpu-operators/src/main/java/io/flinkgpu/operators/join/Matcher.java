package io.flinkgpu.operators.join;

import io.flinkgpu.core.engine.Indexes;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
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

    /** The results that some rows of one side give by themselves. */
    GpuTable alone(Workspace work, int side, GpuTable rows, int[] wanted) {
        GpuTable own = work.gather(side(side).columnsOf(work, rows), wanted);
        if (!type.givesPairs() || wanted.length == 0) {
            return own;
        }
        GpuTable nulls =
                work.gather(HostTable.nulls(side(1 - side).columns()), new int[wanted.length]);
        return side == 0 ? work.zip(own, nulls) : work.zip(nulls, own);
    }
}
