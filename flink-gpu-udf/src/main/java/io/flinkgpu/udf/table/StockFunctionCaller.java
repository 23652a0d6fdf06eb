package io.flinkgpu.udf.table;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.function.BatchFunction;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.FunctionException;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.Arrays;
import java.util.Objects;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.operators.StreamingRuntimeContext;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.util.function.FunctionUtils;
import org.jspecify.annotations.Nullable;

/**
 * Calls a function over batches from a stock operator, with tables on the host, and waits for each
 * result. The Flink function that wraps it creates this object in {@code open}, uses it on the
 * task's thread, and closes it.
 */
@Internal
public final class StockFunctionCaller implements AutoCloseable {
    private final DeclaredFunction function;
    private final BatchFunction.Instance instance;

    public StockFunctionCaller(DeclaredFunction function, FunctionContext context)
            throws Exception {
        if (context.getClass() != FunctionContext.class) {
            throw new FunctionException(
                    "Python function "
                            + function.signature().name()
                            + " cannot run in the watermark of a source, where Flink gives it no"
                            + " task. Compute the event time with SQL's own functions, or in"
                            + " Java.");
        }
        StreamingRuntimeContext task =
                RuntimeMembers.FUNCTION_RUNTIME_CONTEXT
                        .as(StreamingRuntimeContext.class)
                        .read(context);
        Configuration config =
                new Configuration(task.getTaskManagerRuntimeInfo().getConfiguration());
        config.addAll(task.getJobConfiguration());
        this.function = function;
        instance =
                function.open(task, new TaskRuntime(Engines.cpu(), BatchLimits.of(config), config));
    }

    /**
     * Returns whether the function is called for a row: false if it skips NULLs and an argument is
     * NULL.
     */
    public static boolean isCalledFor(DeclaredFunction function, @Nullable Object[] arguments) {
        return !function.skipsNulls() || Arrays.stream(arguments).allMatch(Objects::nonNull);
    }

    public HostTable table(GpuTable arguments) throws Exception {
        try (PendingResult pending = instance.call(arguments);
                GpuTable result = pending.get()) {
            return result.toHost();
        }
    }

    /** Returns the single result for one row of a scalar function, or one group of an aggregate. */
    public @Nullable Object value(GpuTable arguments) {
        HostTable result = FunctionUtils.uncheckedFunction(this::table).apply(arguments);
        checkState(
                result.rowCount() == 1,
                "Function %s returned %s values in place of 1.",
                function.signature().name(),
                result.rowCount());
        return result.column(0).get(0);
    }

    @Override
    public void close() throws Exception {
        instance.close();
    }
}
