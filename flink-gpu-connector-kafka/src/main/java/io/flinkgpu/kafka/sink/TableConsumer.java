package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.table.GpuTable;
import java.io.IOException;

/** The next stage of a {@link TableSinkWriter}. It borrows a table of one or more rows. */
interface TableConsumer {
    void accept(GpuTable table) throws IOException, InterruptedException;
}
