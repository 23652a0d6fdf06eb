package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.table.GpuTable;
import java.io.IOException;

/**
 * The next stage within a {@link TableSinkWriter}. It only borrows the table, which is not empty.
 */
interface TableConsumer {
    void accept(GpuTable table) throws IOException, InterruptedException;
}
