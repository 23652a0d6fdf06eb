package io.flinkgpu.core.function;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.annotation.Internal;

/** What a call of a {@link BatchFunction} gives, now or later. */
@Internal
public interface PendingResult extends Resource {
    /** Completes, on any thread, once there is a result or a failure. */
    CompletableFuture<?> ready();

    /** Waits for the result, which the caller closes. */
    GpuTable get() throws Exception;

    /** Takes over a table that is there already. */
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
