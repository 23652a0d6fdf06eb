package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** One call of a scalar function. It gets the rows that reach it, and the others get NULL. */
final class Invocation implements Resource {
    private final Engine engine;
    private final LogicalType type;
    private final int rows;
    private final BitSet wanted;
    private final OpenFunctions.@Nullable Call call;

    /** The table has the columns of a {@link CallPlan.Step}'s arguments. */
    Invocation(Engine engine, OpenFunctions functions, Expr.BatchCall expression, GpuTable table) {
        this.engine = engine;
        type = expression.type();
        rows = table.rowCount();
        int count = expression.arguments().size();
        List<Expr> columns = Exprs.columns(table.schema());
        wanted =
                withoutNulls(
                        table,
                        columns.subList(
                                expression.function().skipsNulls() ? 0 : count, columns.size()));
        if (wanted.isEmpty()) {
            call = null;
            return;
        }
        try (GpuTable all =
                        count == columns.size()
                                ? table.retain()
                                : engine.evaluate(table, columns.subList(0, count));
                GpuTable arguments =
                        wanted.cardinality() == rows
                                ? all.retain()
                                : engine.gather(all, wanted.stream().toArray())) {
            call = functions.call(expression.function(), expression.label(), arguments);
        }
    }

    private BitSet withoutNulls(GpuTable table, List<Expr> columns) {
        if (columns.isEmpty()) {
            BitSet all = new BitSet(rows);
            all.set(0, rows);
            return all;
        }
        try (GpuTable marks = engine.evaluate(table, List.of(Exprs.noneIsNull(columns)))) {
            return marks.toHost().column(0).trueRows();
        }
    }

    CompletableFuture<?> ready() {
        return call == null ? CompletableFuture.completedFuture(rows) : call.pending().ready();
    }

    /** Waits for the column of all rows' results. */
    GpuTable result() {
        int count = wanted.cardinality();
        try (GpuTable values =
                call == null ? HostTable.nulls(RowType.of(type)) : call.result(count, "rows")) {
            if (count == rows && call != null) {
                return values.retain();
            }
            int[] places = new int[rows];
            for (int row = 0, next = 0; row < rows; row++) {
                places[row] = wanted.get(row) ? next++ : -1;
            }
            return engine.gather(values, places);
        }
    }

    @Override
    public void close() {
        if (call != null) {
            call.close();
        }
    }
}
