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
import java.util.List;

/**
 * The values that each key has had so far, for DISTINCT in an unbounded frame. A row has the
 * header, the keys and a value.
 */
record SeenValues(IndexedState state, List<Expr> columns) {
    /**
     * The columns in state, as expressions over the rows. So is the value. It is part of the hash,
     * so that a batch reads only its own values; but not if those expire, which they must do all at
     * once with their key.
     */
    static List<Expr> columns(KeyedRows rows, Expr value, boolean expiring) {
        List<Expr> identity = new ArrayList<>(rows.encodedKeys());
        identity.add(Comparables.encode(value, "DISTINCT"));
        List<Expr> columns =
                new ArrayList<>(Exprs.columns(rows.schema()).subList(0, KeyedRows.HASH));
        columns.add(KeyHash.of(expiring ? rows.encodedKeys() : identity));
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
        byte[] isNew = new byte[count];
        for (int row : order) {
            if (known[equal.ids()[row]] < 0) {
                known[equal.ids()[row]] = row;
                isNew[row] = 1;
            }
        }
        state.appendUntidily(work.only(values, Workspace.rows(count, row -> isNew[row] == 1)));
        return isNew;
    }
}
