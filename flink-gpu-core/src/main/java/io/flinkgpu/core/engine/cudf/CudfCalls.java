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

/** Calls users' code with cuDF's own tables. */
@Internal
public final class CudfCalls {
    private CudfCalls() {}

    /** Borrows a table, and gives one to close. That may be the very same. */
    public interface Body {
        @Nullable Table apply(Table table) throws Exception;
    }

    private record Lent(Table table) implements Resource {
        @Override
        public void close() {
            table.close();
        }
    }

    /** The result of the body, which runs once, for a table with the columns of {@code inputs}. */
    public static GpuTable call(
            Engine guarded, GpuTable arguments, RowType inputs, RowType results, Body body)
            throws Exception {
        CudfEngine engine = ((CudfDevice) guarded.device()).engine();
        MemoryGuard guard = engine.memory().guard();
        Supplier<Lent> outward = () -> new Lent(outward(engine, arguments, inputs));
        try (Lent input = guard.attempt(outward).orElseGet(() -> guard.require(outward));
                Scope scope = new Scope()) {
            Table output = guard.unrepeated(() -> body.apply(input.table()));
            checkArgument(output != null, "It returned null.");
            if (output != input.table()) {
                scope.own(output);
            }
            checkArgument(
                    output.getNumberOfColumns() == results.getFieldCount(),
                    "It returned %s columns, but declares %s.",
                    output.getNumberOfColumns(),
                    results.getFieldNames());
            Supplier<GpuTable> inward = () -> inward(engine, output, results);
            return guard.attempt(inward, GpuTable::toHost).orElseGet(() -> guard.require(inward));
        }
    }

    private static Table outward(CudfEngine engine, GpuTable table, RowType schema) {
        try (Scope scope = new Scope()) {
            List<ColumnVector> own = scope.own(engine.load(table)).columns();
            CudfTypes types = new CudfTypes(engine, scope);
            ColumnVector[] columns = new ColumnVector[own.size()];
            Arrays.setAll(
                    columns,
                    index ->
                            scope.own(
                                    types.outward(own.get(index), schema.getTypeAt(index))
                                            .copyToColumnVector()));
            return new Table(columns);
        }
    }

    private static GpuTable inward(CudfEngine engine, Table table, RowType schema) {
        if (table.getRowCount() == 0) {
            return HostTable.of(schema, List.of());
        }
        try (Scope scope = new Scope()) {
            CudfTypes types = new CudfTypes(engine, scope);
            ColumnVector[] columns = new ColumnVector[schema.getFieldCount()];
            for (int index = 0; index < columns.length; index++) {
                ColumnView column = types.inward(table.getColumn(index), schema.getTypeAt(index));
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
