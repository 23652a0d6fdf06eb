package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.function.BatchFunction;
import io.flinkgpu.core.function.FunctionException;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.function.RowFunction;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.util.IOUtils;

/** The functions that one operator has opened. A failure of one names the call. */
final class OpenFunctions implements AutoCloseable {
    private final Map<BatchFunction, BatchFunction.Instance> instances = new HashMap<>();

    void open(BatchFunction function, RuntimeContext context, TaskRuntime runtime)
            throws Exception {
        if (!instances.containsKey(function)) {
            instances.put(function, function.open(context, runtime));
        }
    }

    boolean isEmpty() {
        return instances.isEmpty();
    }

    Call call(BatchFunction function, String label, GpuTable arguments) {
        return call(function, label, arguments, Long.MAX_VALUE);
    }

    /** A {@link RowFunction} takes no more rows once its results have reached {@code maxBytes}. */
    Call call(BatchFunction function, String label, GpuTable arguments, long maxBytes) {
        BatchFunction.Instance instance = requireNonNull(instances.get(function), label);
        if (instance instanceof RowFunction byRow) {
            GpuTable results = naming(label, () -> byRow.overRows(arguments, maxBytes));
            return new Call(label, results.rowCount(), PendingResult.of(results));
        }
        return new Call(label, arguments.rowCount(), naming(label, () -> instance.call(arguments)));
    }

    /** A call that has taken the first so many {@code rows} of its arguments. */
    record Call(String label, int rows, PendingResult pending) implements Resource {
        /** Waits for the result, which the caller closes. */
        GpuTable result() {
            return naming(label, pending::get);
        }

        /** The same, with a value for each of so many rows or groups. */
        GpuTable result(int count, String things) {
            try (GpuTable result = result()) {
                if (result.rowCount() != count) {
                    throw new FunctionException(
                            String.format(
                                    "Cannot compute %s: it returned %d values for %d %s.",
                                    label, result.rowCount(), count, things));
                }
                return result.retain();
            }
        }

        @Override
        public void close() {
            pending.close();
        }
    }

    private static <T> T naming(String label, Callable<T> work) {
        try {
            return work.call();
        } catch (CancelTaskException e) {
            throw e;
        } catch (Exception e) {
            if (e instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            throw new FunctionException(
                    "Cannot compute "
                            + label
                            + ": "
                            + (e instanceof FunctionException ? e.getMessage() : e),
                    e);
        }
    }

    @Override
    public void close() throws Exception {
        try {
            IOUtils.closeAll(instances.values());
        } finally {
            instances.clear();
        }
    }
}
