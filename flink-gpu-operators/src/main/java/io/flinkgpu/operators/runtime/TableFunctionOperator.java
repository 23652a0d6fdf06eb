package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Calls a user's table function with each batch and emits its result, for {@code GpuStream.map}.
 */
@Internal
public final class TableFunctionOperator extends PipelinedOperator {
    private static final long serialVersionUID = 1L;

    private final DeclaredFunction function;

    public TableFunctionOperator(JobOptions options, DeclaredFunction function) {
        super(options);
        this.function = function;
    }

    @Override
    public void open() throws Exception {
        super.open();
        openFunction(function);
    }

    @Override
    BatchWork begin(GpuTable table) {
        OpenFunctions.Call call = functions().call(function, function.signature().name(), table);
        return new BatchWork() {
            private boolean awaited;

            @Override
            public @Nullable CompletableFuture<?> proceed() {
                awaited = !awaited;
                return awaited ? call.pending().ready() : null;
            }

            @Override
            public GpuTable finish() {
                return call.result();
            }

            @Override
            public void close() {
                call.close();
            }
        };
    }

    /** Emits the result in batches, since a function may return many more rows than it got. */
    @Override
    void emit(BatchScope work, GpuTable result) {
        work.forEachBatch(result, batch -> super.emit(work, batch));
    }
}
