package io.flinkgpu.operators.over;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Match;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * The values that each key has had so far, for DISTINCT in an unbounded frame. A row has the
 * header, with a hash of the keys and the value, and then those.
 */
final class SeenValues {
    private final IndexedState state;
    private final List<Expr> columns;
    private final boolean expiring;

    /** If values expire, each use prolongs them. */
    SeenValues(IndexedState state, List<Expr> columns, boolean expiring) {
        this.state = state;
        this.columns = columns;
        this.expiring = expiring;
    }

    /** The columns in state, as expressions over the rows. So is the value. */
    static List<Expr> columns(KeyedRows rows, Expr value) {
        List<Expr> identity = new ArrayList<>(rows.encodedKeys());
        identity.add(Comparables.encode(value, "DISTINCT"));
        List<Expr> columns =
                new ArrayList<>(Exprs.columns(rows.schema()).subList(0, KeyedRows.HASH));
        columns.add(KeyHash.of(identity));
        columns.addAll(identity);
        return columns;
    }

    /** Takes rows in this order, and returns 1 for each whose value is new. */
    byte[] add(Workspace work, GpuTable rows, int[] order) {
        GpuTable values = work.evaluate(rows, columns);
        Match found = work.own(state.find(work.longs(values, KeyedRows.HASH)));
        int count = rows.rowCount();
        Groups equal =
                work.groups(
                        List.of(
                                work.columns(values, KeyedRows.HASH, columns.size()),
                                work.columns(found.rows(), KeyedRows.HASH, columns.size())));
        int[] known = equal.lastRows(count, equal.ids().length);
        BitSet met = new BitSet();
        BitSet written = new BitSet();
        byte[] isNew = new byte[count];
        for (int row : order) {
            int id = equal.ids()[row];
            if (!met.get(id)) {
                met.set(id);
                isNew[row] = (byte) (known[id] < 0 ? 1 : 0);
                written.set(row, known[id] < 0 || expiring);
            }
        }
        found.remove(row -> expiring && met.get(equal.ids()[count + row]));
        state.appendUntidily(work.only(values, written));
        return isNew;
    }
}
