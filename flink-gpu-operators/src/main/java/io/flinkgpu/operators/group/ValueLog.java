package io.flinkgpu.operators.group;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.flink.table.types.logical.RowType;

/**
 * The values of each key, as a log that takes entries without a read. An entry has the header with
 * the hash of the keys, the keys, a value and a BIGINT. Entries of one value merge into one.
 */
final class ValueLog {
    final IndexedState state;
    private final List<Expr> columns;
    private final Reduction reduction;
    private final Expr isKept;

    /**
     * @param reduction how the BIGINTs of one value merge
     * @param isKept says of a merged BIGINT whether its entry still means anything
     */
    ValueLog(IndexedState state, RowType schema, Reduction reduction, UnaryOperator<Expr> isKept) {
        this.state = state;
        this.columns = Exprs.columns(schema);
        this.reduction = reduction;
        this.isKept = isKept.apply(columns.get(columns.size() - 1));
    }

    /** One entry for each value, with the time of its latest, but none that means nothing. */
    GpuTable merged(Workspace work, GpuTable entries) {
        // The time goes last and back again, since only the last columns are reduced.
        List<Expr> timeLast = new ArrayList<>(columns);
        timeLast.add(timeLast.remove(KeyedRows.TIME));
        GpuTable merged =
                work.aggregate(work.evaluate(entries, timeLast), List.of(reduction, Reduction.MAX));
        List<Expr> back = new ArrayList<>(Exprs.columns(merged.schema()));
        back.add(KeyedRows.TIME, back.remove(back.size() - 1));
        return work.filter(work.evaluate(merged, back), isKept);
    }

    /** Merges the entries of the keys with these hashes. */
    void compact(Workspace work, long[] hashes) {
        state.findWhole(
                hashes,
                (asked, found) -> {
                    try (Workspace step = work.inner()) {
                        GpuTable left = merged(step, found.rows());
                        if (left.rowCount() < found.rows().rowCount()) {
                            found.remove();
                            state.appendUntidily(left);
                        }
                    }
                });
    }
}
