package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.BitSet;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.types.RowKind;

/** Flink's {@link RowKind}s as the byte values that a row kind column holds, and tests on them. */
@Internal
public final class RowKindBytes {
    public static final byte INSERT = RowKind.INSERT.toByteValue();
    public static final byte UPDATE_BEFORE = RowKind.UPDATE_BEFORE.toByteValue();
    public static final byte UPDATE_AFTER = RowKind.UPDATE_AFTER.toByteValue();
    public static final byte DELETE = RowKind.DELETE.toByteValue();

    private RowKindBytes() {}

    public static boolean retracts(long kind) {
        return kind == UPDATE_BEFORE || kind == DELETE;
    }

    public static Expr retracts(Expr kind) {
        return Exprs.logic(Op.OR, is(kind, UPDATE_BEFORE), is(kind, DELETE));
    }

    public static Expr is(Expr kind, byte wanted) {
        return Exprs.compare(Op.EQUAL, kind, Exprs.literal(wanted));
    }

    /** Returns the row kind of each of these row indexes. */
    public static byte[] of(int[] rows, IntToLongFunction kindOfRow) {
        byte[] kinds = new byte[rows.length];
        for (int index = 0; index < rows.length; index++) {
            kinds[index] = (byte) kindOfRow.applyAsLong(rows[index]);
        }
        return kinds;
    }

    /**
     * Cancels each retraction against the oldest equal row before it, and returns the rows that
     * remain. As in Flink, a retraction without such a row does not cancel a later one, and so it
     * remains.
     *
     * @param equal says which rows are equal
     * @param order the indexes of all rows, with equal rows ordered from old to new
     */
    public static BitSet cancelRetractions(RowGroups equal, int[] order, IntPredicate retracts) {
        int[] ids = equal.ids();
        int[] inserted = new int[equal.count()];
        int[] cancelled = new int[equal.count()];
        BitSet remaining = new BitSet(order.length);
        for (int row : order) {
            if (!retracts.test(row)) {
                inserted[ids[row]]++;
            } else if (cancelled[ids[row]] < inserted[ids[row]]) {
                cancelled[ids[row]]++;
            } else {
                remaining.set(row);
            }
        }
        for (int row : order) {
            if (!retracts.test(row) && cancelled[ids[row]]-- <= 0) {
                remaining.set(row);
            }
        }
        return remaining;
    }
}
