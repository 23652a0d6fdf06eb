package io.flinkgpu.kafka.sink.encode;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * Describes how rows are assigned to partitions. A row goes to one of {@code partitions}, by its
 * key's hash or round robin. It goes to {@link FramedRecordBatch#ANY_PARTITION} if the list is
 * empty, or if the key decides and is null.
 *
 * @param roundRobinStart the index in {@code partitions} of the first row's partition; negative if
 *     the key decides
 */
@Internal
public record PartitionRouting(List<Integer> partitions, int roundRobinStart) {
    public static final PartitionRouting ANY = new PartitionRouting(List.of(), -1);

    public static PartitionRouting byKey(int partitionCount) {
        return new PartitionRouting(IntStream.range(0, partitionCount).boxed().toList(), -1);
    }

    /**
     * Returns the number of frame.cu's buckets: one for each partition, and one for any partition.
     */
    int buckets() {
        return partitions.size() + 1;
    }

    int partitionOf(int bucket) {
        return bucket < partitions.size()
                ? partitions.get(bucket)
                : FramedRecordBatch.ANY_PARTITION;
    }
}
