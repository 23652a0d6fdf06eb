package io.flinkgpu.udf.table;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.api.GpuTableFunction;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.ProcessTableFunction;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.types.Row;
import org.jspecify.annotations.Nullable;

/**
 * The base of table functions over batches. SQL sees one as a process table function whose only
 * argument is a table with row semantics.
 */
@Internal
public abstract class DeclaredTableFunction extends ProcessTableFunction<RowData>
        implements GpuTableFunction {
    private static final long serialVersionUID = 1L;

    private transient @Nullable TableArgument argument;

    /** Returns the function's results for arguments of one row, when a stock operator calls it. */
    @Internal
    protected abstract HostTable callFromStock(GpuTable arguments) throws Exception;

    /**
     * Calls the function for one input row and emits its results. Flink's stock operator calls
     * this.
     */
    @Internal
    public final void eval(Context context, Row row) throws Exception {
        if (argument == null) {
            argument =
                    TableArgument.of(
                            overBatches().signature(),
                            context.tableSemanticsFor(TypeInferences.TABLE).dataType());
        }
        try (GpuTable arguments = argument.from(row)) {
            HostTable results = callFromStock(arguments);
            for (int result = 0; result < results.rowCount(); result++) {
                collect(results.row(result));
            }
        }
    }

    @Override
    public final TypeInference getTypeInference(DataTypeFactory types) {
        return TypeInferences.ofTable(overBatches().signature());
    }
}
