package io.flinkgpu.udf.worker;

import io.flinkgpu.core.table.GpuTable;
import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.table.types.logical.RowType;

/**
 * The format in which tables pass between the JVM and a Python worker through a {@link CallSlot}.
 */
interface TableTransport {
    /** Allocates shared memory of the kind that this transport uses. */
    SharedMemoryRegion allocate(long bytes);

    /**
     * Copies a borrowed table into the slot, and returns the JSON layout that describes it to the
     * worker.
     */
    JsonNode write(GpuTable table, RowType schema, CallSlot slot) throws IOException;

    /**
     * Returns a copy of the table that the worker has written to the region. The caller closes it.
     */
    GpuTable read(JsonNode layout, RowType schema, SharedMemoryRegion region) throws IOException;
}
