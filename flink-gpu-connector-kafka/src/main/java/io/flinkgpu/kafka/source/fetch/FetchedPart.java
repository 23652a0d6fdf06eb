package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.formats.message.Slab;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.requests.FetchResponse;
import org.jspecify.annotations.Nullable;

/**
 * A partition's part of a response, which waits for its walk.
 *
 * @param offset where the request began
 * @param batches its record batches, of which a broker may have cut the last one short
 * @param slab the memory of those, for the walk to close; null for the heap
 */
record FetchedPart(
        Lane lane,
        long offset,
        FetchResponseData.PartitionData data,
        ByteBuffer batches,
        @Nullable Slab slab) {
    static FetchedPart of(Lane lane, FetchResponseData.PartitionData data, SlabPool slabs) {
        ByteBuffer batches = ((MemoryRecords) FetchResponse.recordsOrFail(data)).buffer().slice();
        return new FetchedPart(
                lane, lane.next.offset(), data, batches, slabs.retainSlabOf(batches));
    }

    /**
     * Where the next request should begin. It is only a guess, since nothing has been checked yet.
     */
    Optional<Cursor.Position> positionAfter() {
        try {
            RecordBatchHeader last = null;
            for (RecordBatchHeader batch = RecordBatchHeader.at(batches, 0);
                    batch != null;
                    batch = batch.next()) {
                last = batch;
            }
            return Optional.ofNullable(last).map(RecordBatchHeader::positionAfter);
        } catch (InvalidRecordException seenAgainByTheWalk) {
            return Optional.empty();
        }
    }
}
