package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.formats.message.HostSlab;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.requests.FetchResponse;
import org.jspecify.annotations.Nullable;

/**
 * One partition's data in a fetch response, which has arrived and has not been walked yet.
 *
 * @param offset the offset from which it was requested
 * @param batches its record batches, of which the broker may have cut the last one short
 * @param slab a reference to their memory, which {@link DirectFetch} closes after the walk; null if
 *     they are on the heap or there are none
 */
record FetchedPartition(
        PartitionFetchState state,
        long offset,
        FetchResponseData.PartitionData data,
        ByteBuffer batches,
        @Nullable HostSlab slab) {
    static FetchedPartition of(
            PartitionFetchState lane, FetchResponseData.PartitionData data, SlabPool slabs) {
        ByteBuffer batches = ((MemoryRecords) FetchResponse.recordsOrFail(data)).buffer().slice();
        return new FetchedPartition(
                lane, lane.next.offset(), data, batches, slabs.retainSlabOf(batches));
    }

    /**
     * Returns the position after the last whole record batch, where the next request should begin.
     * It is provisional, since the record batches have not been checked yet.
     */
    Optional<PartitionCursor.Position> positionAfter() {
        try {
            RecordBatchHeader last = null;
            for (RecordBatchHeader batch = RecordBatchHeader.at(batches, 0);
                    batch != null;
                    batch = batch.next()) {
                last = batch;
            }
            return Optional.ofNullable(last).map(RecordBatchHeader::positionAfter);
        } catch (InvalidRecordException reportedByRecordWalker) {
            return Optional.empty();
        }
    }
}
