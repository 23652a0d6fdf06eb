package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.BatchFunction;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * One call of a user's scalar function for a batch. The function gets only the rows that reach the
 * call and, if it skips NULLs, have no NULL argument. The result is NULL in the other rows.
 *
 * <p>A {@link PendingEvaluation} creates and closes it, on the task's thread.
 */
final class ScalarInvocation implements Resource {
    private final Engine engine;
    private final LogicalType type;
    private final int rows;

    /** Null if the function gets all rows. */
    private final @Nullable Subset subset;

    private final OpenFunctions.@Nullable Call call;

    /**
     * The indexes of the rows that the function gets, and for each row of the table its position
     * among those, or -1.
     */
    private static final class Subset {
        final int[] rows;
        final int[] places;

        /** Reads one mark for each row. The loop has no branch, since NULLs are unpredictable. */
        Subset(ByteBuffer marks, int length) {
            int[] marked = new int[length];
            places = new int[length];
            int count = 0;
            for (int row = 0; row < length; row++) {
                int one = Integer.signum(Byte.toUnsignedInt(marks.get(row)));
                marked[count] = row;
                places[row] = count | (one - 1);
                count += one;
            }
            rows = Arrays.copyOf(marked, count);
        }
    }

    /**
     * Starts the call.
     *
     * @param table the arguments of a {@link CallPlan.Step}, which are only borrowed
     * @param maxBytes the size of results at which a row function stops, so that the call may cover
     *     only the first rows of the table
     */
    ScalarInvocation(
            Engine engine,
            OpenFunctions functions,
            Expr.BatchCall expression,
            GpuTable table,
            long maxBytes) {
        this.engine = engine;
        type = expression.type();
        rows = table.rowCount();
        int count = expression.arguments().size();
        List<Expr> columns = Exprs.columns(table.schema());
        int firstRequired = expression.function().skipsNulls() ? 0 : count;
        subset = withoutNulls(table, columns.subList(firstRequired, columns.size()));
        if (calledRows() == 0) {
            call = null;
            return;
        }
        try (GpuTable all =
                        count == columns.size()
                                ? table.retain()
                                : engine.evaluate(table, columns.subList(0, count));
                GpuTable arguments =
                        subset == null ? all.retain() : engine.gather(all, subset.rows)) {
            call =
                    functions.call(
                            BatchFunction.of(expression), expression.label(), arguments, maxBytes);
        }
    }

    private @Nullable Subset withoutNulls(GpuTable table, List<Expr> columns) {
        if (columns.isEmpty()) {
            return null;
        }
        try (GpuTable marks = engine.evaluate(table, List.of(Exprs.noneIsNull(columns)))) {
            Subset found = new Subset(marks.toHost().column(0).data(), rows);
            return found.rows.length == rows ? null : found;
        }
    }

    private int calledRows() {
        return subset == null ? rows : subset.rows.length;
    }

    /** Returns how many of the table's rows, from the first on, get a result from this call. */
    int coveredRows() {
        if (call == null || call.rows() == calledRows()) {
            return rows;
        }
        return subset == null ? call.rows() : subset.rows[call.rows()];
    }

    CompletableFuture<?> ready() {
        return call == null ? CompletableFuture.completedFuture(rows) : call.pending().ready();
    }

    /**
     * Waits for the results of the {@link #coveredRows}, and returns them as a table of one column,
     * which the caller closes.
     */
    GpuTable result() {
        if (call == null) {
            return engine.gather(HostTable.nulls(RowType.of(type)), new int[rows]);
        }
        try (GpuTable values = call.result(call.rows(), "rows")) {
            return subset == null
                    ? values.retain()
                    : engine.gather(values, Arrays.copyOf(subset.places, coveredRows()));
        }
    }

    @Override
    public void close() {
        if (call != null) {
            call.close();
        }
    }
}
