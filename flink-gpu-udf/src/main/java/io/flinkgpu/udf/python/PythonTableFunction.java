package io.flinkgpu.udf.python;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.udf.table.DeclaredTableFunction;
import io.flinkgpu.udf.table.StockFunctionCaller;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.functions.FunctionContext;
import org.jspecify.annotations.Nullable;

/**
 * A Python table function as a Flink process table function. A GPU operator uses {@link
 * #overBatches}, and a stock operator calls Python for one row at a time.
 */
@Internal
public final class PythonTableFunction extends DeclaredTableFunction {
    private static final long serialVersionUID = 1L;

    private final PythonFunction function;
    private transient @Nullable StockFunctionCaller calls;

    PythonTableFunction(PythonFunction function) {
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

    @Override
    protected HostTable callFromStock(GpuTable arguments) throws Exception {
        return requireNonNull(calls).table(arguments);
    }

    @Override
    public boolean isDeterministic() {
        return function.isDeterministic();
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
