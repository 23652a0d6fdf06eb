package io.flinkgpu.core.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.OpaqueFunction;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;

/**
 * A function that no engine computes. An operator calls it once for a batch, and outside the
 * engine's retries, so never twice for a row. Equal functions of one operator share an instance.
 */
@Internal
public interface BatchFunction extends OpaqueFunction {
    Instance open(RuntimeContext context, TaskRuntime runtime) throws Exception;

    /** Returns the function of a call in an expression. */
    static BatchFunction of(Expr.BatchCall call) {
        return (BatchFunction) call.function();
    }

    /** The function within one subtask, whose thread makes all calls. */
    interface Instance extends AutoCloseable {
        /** The table has at least one row, and is not read once this has returned. */
        PendingResult call(GpuTable arguments) throws Exception;
    }
}
