package io.flinkgpu.formats.decode;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The rows of the first messages of a batch, in order. A message gives any number of rows.
 *
 * @param messages how many messages were decoded
 * @param origins the index of the message that each row came from; null where each gave one row
 * @param deletes the rows, all NULL, that stand for a tombstone among upserts
 */
@Internal
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
public record Decoded(
        GpuTable table, int messages, int @Nullable [] origins, BitSet deletes, Outcomes outcomes)
        implements Resource {
    /**
     * What became of the messages that no kernel decoded, by their indexes.
     *
     * @param refused those that were set aside
     * @param onCpu those that Flink's own deserializer read
     * @param malformed those of them with an error that did not fail the job
     * @param skipped those of the malformed that gave no row, where the others gave NULL fields
     */
    public record Outcomes(
            List<BadMessageException> refused, BitSet onCpu, BitSet malformed, BitSet skipped) {
        static Outcomes empty() {
            return new Outcomes(new ArrayList<>(), new BitSet(), new BitSet(), new BitSet());
        }
    }

    public int messageOf(int row) {
        return origins == null ? row : origins[row];
    }

    @Override
    public void close() {
        table.close();
    }
}
