package io.flinkgpu.core.function;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.annotation.Internal;

/**
 * The result of a call to a {@link BatchFunction}, which may still be running. The caller closes
 * it.
 */
@Internal
public interface PendingResult extends Resource {
    /** Returns a future that completes, on any thread, once there is a result or a failure. */
    CompletableFuture<?> ready();

    /** Waits for the result, which the caller closes. */
    GpuTable get() throws Exception;

    /** Returns a completed result, which takes ownership of the table. */
    static PendingResult of(GpuTable table) {
        return new PendingResult() {
            @Override
            public CompletableFuture<?> ready() {
                return CompletableFuture.completedFuture(table);
            }

            @Override
            public GpuTable get() {
                return table.retain();
            }

            @Override
            public void close() {
                table.close();
            }
        };
    }
}
