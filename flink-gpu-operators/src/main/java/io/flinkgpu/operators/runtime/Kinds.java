package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.BitSet;
import java.util.function.IntPredicate;
import java.util.function.IntToLongFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.types.RowKind;

/** {@link RowKind}s as columns hold them. */
@Internal
public final class Kinds {
    public static final byte INSERT = RowKind.INSERT.toByteValue();
    public static final byte UPDATE_BEFORE = RowKind.UPDATE_BEFORE.toByteValue();
    public static final byte UPDATE_AFTER = RowKind.UPDATE_AFTER.toByteValue();
    public static final byte DELETE = RowKind.DELETE.toByteValue();

    private Kinds() {}

    public static boolean retracts(long kind) {
        return kind == UPDATE_BEFORE || kind == DELETE;
    }

    public static Expr retracts(Expr kind) {
        return Exprs.logic(Op.OR, is(kind, UPDATE_BEFORE), is(kind, DELETE));
    }

    public static Expr is(Expr kind, byte wanted) {
        return Exprs.compare(Op.EQUAL, kind, Exprs.literal(wanted));
    }

    /** A kind for each of some rows. */
    public static byte[] of(int[] rows, IntToLongFunction kindOfRow) {
        byte[] kinds = new byte[rows.length];
        for (int index = 0; index < rows.length; index++) {
            kinds[index] = (byte) kindOfRow.applyAsLong(rows[index]);
        }
        return kinds;
    }

    /**
     * The rows that are left once each retraction has taken the oldest equal row before it, and
     * gone with that. As in Flink, a retraction without such a row takes no later one.
     *
     * @param order all rows, with equal ones from old to new
     */
    public static BitSet cancel(Groups equal, int[] order, IntPredicate retracts) {
        int[] ids = equal.ids();
        int[] present = new int[equal.count()];
        int[] taken = new int[equal.count()];
        BitSet left = new BitSet(order.length);
        for (int row : order) {
            if (!retracts.test(row)) {
                present[ids[row]]++;
            } else if (taken[ids[row]] < present[ids[row]]) {
                taken[ids[row]]++;
            } else {
                left.set(row);
            }
        }
        for (int row : order) {
            if (!retracts.test(row) && taken[ids[row]]-- <= 0) {
                left.set(row);
            }
        }
        return left;
    }
}
