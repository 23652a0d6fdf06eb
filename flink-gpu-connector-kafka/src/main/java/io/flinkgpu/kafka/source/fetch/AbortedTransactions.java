package io.flinkgpu.kafka.source.fetch;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import org.apache.kafka.common.message.FetchResponseData;
import org.jspecify.annotations.Nullable;

/** Tells which batches of one response a reader of committed records must pass over. */
final class AbortedTransactions {
    private final Queue<FetchResponseData.AbortedTransaction> ahead =
            new PriorityQueue<>(
                    Comparator.comparingLong(FetchResponseData.AbortedTransaction::firstOffset));
    private final Set<Long> producers = new HashSet<>();

    /** A broker lists them only for a reader of committed records. */
    AbortedTransactions(@Nullable List<FetchResponseData.AbortedTransaction> listed) {
        if (listed != null) {
            ahead.addAll(listed);
        }
    }

    /** Is shown every batch in order. */
    boolean include(RecordBatchHeader batch) {
        while (!ahead.isEmpty() && ahead.element().firstOffset() <= batch.lastOffset()) {
            producers.add(ahead.remove().producerId());
        }
        return batch.isTransactional() && producers.contains(batch.producerId());
    }

    /** The batch is the marker that ends its producer's aborted transaction. */
    void endAt(RecordBatchHeader batch) {
        producers.remove(batch.producerId());
    }
}
