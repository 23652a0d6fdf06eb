package io.flinkgpu.kafka.source.fetch;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import org.apache.kafka.common.message.FetchResponseData;
import org.jspecify.annotations.Nullable;

/**
 * Tells which of a partition's record batches in one response belong to aborted transactions, and
 * must be skipped under {@code read_committed}.
 */
final class AbortedTransactions {
    private final Queue<FetchResponseData.AbortedTransaction> notYetReached =
            new PriorityQueue<>(
                    Comparator.comparingLong(FetchResponseData.AbortedTransaction::firstOffset));
    private final Set<Long> abortedProducerIds = new HashSet<>();

    /**
     * Takes the aborted transactions that the response lists.
     *
     * @param listed null unless the isolation level is {@code read_committed}
     */
    AbortedTransactions(@Nullable List<FetchResponseData.AbortedTransaction> listed) {
        if (listed != null) {
            notYetReached.addAll(listed);
        }
    }

    /** Returns whether a record batch is aborted. Call it for every record batch, in order. */
    boolean isAborted(RecordBatchHeader batch) {
        while (!notYetReached.isEmpty()
                && notYetReached.element().firstOffset() <= batch.lastOffset()) {
            abortedProducerIds.add(notYetReached.remove().producerId());
        }
        return batch.isTransactional() && abortedProducerIds.contains(batch.producerId());
    }

    /** Ends a producer's aborted transaction at the control batch with its abort marker. */
    void endAt(RecordBatchHeader batch) {
        abortedProducerIds.remove(batch.producerId());
    }
}
