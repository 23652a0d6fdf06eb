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

/** In SQL a table function is a process table function, whose one argument has row semantics. */
@Internal
public abstract class DeclaredTableFunction extends ProcessTableFunction<RowData>
        implements GpuTableFunction {
    private static final long serialVersionUID = 1L;

    private transient @Nullable TableArgument argument;

    /** The results for a table of one row. */
    @Internal
    protected abstract HostTable callFromStock(GpuTable arguments) throws Exception;

    /** For Flink's own operator. */
    @Internal
    public final void eval(Context context, Row row) throws Exception {
        if (argument == null) {
            argument =
                    TableArgument.of(
                            overBatches().signature(),
                            context.tableSemanticsFor(Inferences.TABLE).dataType());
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
        return Inferences.ofTable(overBatches().signature());
    }
}
