package io.flinkgpu.core.function;

import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;

/**
 * A function that no engine computes. An operator calls it once for a batch, and outside the
 * engine's retries, so never twice for a row. Equal functions of one operator share an instance.
 */
@Internal
public interface BatchFunction extends Serializable {
    Instance open(RuntimeContext context, TaskRuntime runtime) throws Exception;

    /** Whether one result may serve two calls with the same arguments. */
    boolean isDeterministic();

    /** Whether a row with a NULL argument is kept from the function. */
    default boolean skipsNulls() {
        return false;
    }

    /** Whether it calls a user's code once for each row, which may wait for anything. */
    default boolean callsUserForEachRow() {
        return false;
    }

    /** The function within one subtask, whose thread makes all calls. */
    interface Instance extends AutoCloseable {
        /** The table has at least one row, and is not read once this has returned. */
        PendingResult call(GpuTable arguments) throws Exception;
    }
}
