package io.flinkgpu.udf.worker;

import io.flinkgpu.core.table.GpuTable;
import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.table.types.logical.RowType;

/** How tables lie in a {@link Slot}. */
interface Transport {
    /** Memory of the kind that it uses. */
    Region allocate(long bytes);

    /** Puts a table with these columns into the slot, and says how it lies there. */
    JsonNode write(GpuTable table, RowType schema, Slot slot) throws IOException;

    /** A copy of the table that the worker has put there, for the caller to close. */
    GpuTable read(JsonNode layout, RowType schema, Region region) throws IOException;
}
