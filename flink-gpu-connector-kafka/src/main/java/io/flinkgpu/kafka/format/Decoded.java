package io.flinkgpu.kafka.format;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.function.IntUnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * The rows of a batch of messages, in order. A message gives any number of rows.
 *
 * @param messageOfRow the index of the message that a row came from
 * @param onCpu how many messages Flink's own deserializer read
 * @param malformed how many of those had an error that was ignored
 * @param skipped how many of the malformed gave no row, where the others gave NULL fields
 */
@Internal
public record Decoded(
        GpuTable table, IntUnaryOperator messageOfRow, int onCpu, int malformed, int skipped)
        implements Resource {
    @Override
    public void close() {
        table.close();
    }
}
