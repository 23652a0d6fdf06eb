package io.flinkgpu.kafka.format;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The rows of a batch of messages, in order. A message gives any number of rows.
 *
 * @param origins the index of the message that each row came from; null where each gave one row
 * @param deletes the rows, all NULL, that stand for a tombstone among upserts
 * @param refused the messages that were set aside
 * @param onCpu how many messages Flink's own deserializer read
 * @param malformed how many of those had an error that did not fail the job
 * @param skipped how many of the malformed gave no row, where the others gave NULL fields
 */
@Internal
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
public record Decoded(
        GpuTable table,
        int @Nullable [] origins,
        BitSet deletes,
        List<BadMessageException> refused,
        int onCpu,
        int malformed,
        int skipped)
        implements Resource {
    public int messageOf(int row) {
        return origins == null ? row : origins[row];
    }

    @Override
    public void close() {
        table.close();
    }
}
