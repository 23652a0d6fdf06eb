package io.flinkgpu.core.engine.cudf;

import static org.apache.flink.util.Preconditions.checkArgument;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** Calls a user's function with a cuDF {@link Table}, and converts its arguments and its result. */
@Internal
public final class CudfCalls {
    private CudfCalls() {}

    /**
     * The user's code. It borrows its argument, and returns either that same table or a new one,
     * which the caller closes.
     */
    public interface Body {
        @Nullable Table apply(Table table) throws Exception;
    }

    private record TableResource(Table table) implements Resource {
        @Override
        public void close() {
            table.close();
        }
    }

    /**
     * Runs the body exactly once, and returns its result for the caller to close.
     *
     * @param guarded the cudf engine, as {@code Engines} hands it out
     * @param inputs the types of the columns of {@code arguments}
     * @param results the types of the columns that the body must return
     */
    public static GpuTable call(
            Engine guarded, GpuTable arguments, RowType inputs, RowType results, Body body)
            throws Exception {
        CudfEngine engine = ((CudfDevice) guarded.device()).engine();
        MemoryGuard guard = engine.memory().guard();
        Supplier<TableResource> convertArguments =
                () -> new TableResource(toUserTable(engine, arguments, inputs));
        try (TableResource input =
                        guard.attempt(convertArguments)
                                .orElseGet(() -> guard.runExclusivelyOrFail(convertArguments));
                Scope scope = new Scope()) {
            Table output = guard.runWithoutRetry(() -> body.apply(input.table()));
            checkArgument(output != null, "It returned null.");
            if (output != input.table()) {
                scope.own(output);
            }
            checkArgument(
                    output.getNumberOfColumns() == results.getFieldCount(),
                    "It returned %s columns, but declares %s.",
                    output.getNumberOfColumns(),
                    results.getFieldNames());
            Supplier<GpuTable> convertResult = () -> fromUserTable(engine, output, results);
            return guard.attempt(convertResult, GpuTable::toHost)
                    .orElseGet(() -> guard.runExclusivelyOrFail(convertResult));
        }
    }

    private static Table toUserTable(CudfEngine engine, GpuTable table, RowType schema) {
        try (Scope scope = new Scope()) {
            List<ColumnVector> own = scope.own(engine.load(table)).columns();
            CudfTypes types = new CudfTypes(engine, scope);
            ColumnVector[] columns = new ColumnVector[own.size()];
            Arrays.setAll(
                    columns,
                    index ->
                            scope.own(
                                    types.toUserColumn(own.get(index), schema.getTypeAt(index))
                                            .copyToColumnVector()));
            return new Table(columns);
        }
    }

    private static GpuTable fromUserTable(CudfEngine engine, Table table, RowType schema) {
        if (table.getRowCount() == 0) {
            return HostTable.of(schema, List.of());
        }
        try (Scope scope = new Scope()) {
            CudfTypes types = new CudfTypes(engine, scope);
            ColumnVector[] columns = new ColumnVector[schema.getFieldCount()];
            for (int index = 0; index < columns.length; index++) {
                ColumnView column =
                        types.fromUserColumn(table.getColumn(index), schema.getTypeAt(index));
                columns[index] =
                        scope.own(
                                column.hasNonEmptyNulls()
                                        ? column.purgeNonEmptyNulls()
                                        : column.copyToColumnVector());
            }
            return engine.wrap(schema, new Table(columns));
        }
    }
}
