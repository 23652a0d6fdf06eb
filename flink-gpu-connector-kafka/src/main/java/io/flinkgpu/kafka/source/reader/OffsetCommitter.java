package io.flinkgpu.kafka.source.reader;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.connector.kafka.source.metrics.KafkaSourceReaderMetrics;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits the offsets of each completed checkpoint to the consumer group. A recovery never reads
 * them, since it uses the checkpoint. The task thread calls it, and the {@link Fetcher} sends the
 * commits.
 */
final class OffsetCommitter {
    private static final Logger LOG = LoggerFactory.getLogger(OffsetCommitter.class);

    private final KafkaSourceReaderMetrics metrics;
    private final Map<TopicPartition, OffsetAndMetadata> latest = new HashMap<>();
    private final NavigableMap<Long, Map<TopicPartition, OffsetAndMetadata>> byCheckpoint =
            new TreeMap<>();

    OffsetCommitter(KafkaSourceReaderMetrics metrics) {
        this.metrics = metrics;
    }

    /** Records a split's position. A finished split's last position stays part of later commits. */
    void recordPosition(KafkaPartitionSplit split) {
        // A negative offset stands for "earliest" or the like.
        if (split.getStartingOffset() >= 0) {
            latest.put(split.getTopicPartition(), new OffsetAndMetadata(split.getStartingOffset()));
        }
    }

    void snapshot(long checkpoint, List<KafkaPartitionSplit> splits) {
        splits.forEach(this::recordPosition);
        byCheckpoint.put(checkpoint, Map.copyOf(latest));
    }

    void commit(long checkpoint, Fetcher fetcher) {
        Map<TopicPartition, OffsetAndMetadata> offsets =
                byCheckpoint.getOrDefault(checkpoint, Map.of());
        byCheckpoint.headMap(checkpoint, true).clear();
        if (offsets.isEmpty()) {
            return;
        }
        fetcher.commit(
                offsets,
                (ignored, failure) -> {
                    if (failure == null) {
                        metrics.recordSucceededCommit();
                        offsets.forEach(
                                (partition, offset) ->
                                        metrics.recordCommittedOffset(partition, offset.offset()));
                    } else {
                        metrics.recordFailedCommit();
                        LOG.warn(
                                "The offsets of checkpoint {} were not committed.",
                                checkpoint,
                                failure);
                    }
                });
    }
}
