package io.flinkgpu.udf.python;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.udf.table.StockFunctionCaller;
import io.flinkgpu.udf.table.TypeInferences;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.types.inference.TypeInference;
import org.jspecify.annotations.Nullable;

/**
 * A Python scalar function as a Flink {@link ScalarFunction}. A GPU operator uses {@link
 * #overBatches}, and a stock operator calls Python for one row at a time.
 */
@Internal
public final class PythonScalarFunction extends ScalarFunction implements GpuScalarFunction {
    private static final long serialVersionUID = 1L;

    private final PythonFunction function;
    private transient @Nullable StockFunctionCaller calls;

    PythonScalarFunction(PythonFunction function) {
        this.function = function;
    }

    @Override
    public DeclaredFunction overBatches() {
        return function;
    }

    @Override
    public void open(FunctionContext context) throws Exception {
        if (calls == null) {
            calls = new StockFunctionCaller(function, context);
        }
    }

    public @Nullable Object eval(@Nullable Object... arguments) {
        return StockFunctionCaller.isCalledFor(function, arguments)
                ? requireNonNull(calls)
                        .value(
                                HostTable.of(
                                        function.signature().inputs(),
                                        List.of(GenericRowData.of(arguments))))
                : null;
    }

    @Override
    public TypeInference getTypeInference(DataTypeFactory types) {
        return TypeInferences.of(function.signature()).build();
    }

    @Override
    public boolean isDeterministic() {
        return function.isDeterministic();
    }

    /** Returns false, because the planner has no Python worker to evaluate a call with. */
    @Override
    public boolean supportsConstantFolding() {
        return false;
    }

    @Override
    public void close() throws Exception {
        try (StockFunctionCaller open = calls) {
            calls = null;
        }
    }

    @Override
    public String toString() {
        return function.signature().name();
    }
}
