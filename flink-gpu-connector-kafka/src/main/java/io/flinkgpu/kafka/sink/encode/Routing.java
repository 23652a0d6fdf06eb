package io.flinkgpu.kafka.sink.encode;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * Describes how rows are assigned to partitions. A row goes to one of {@code partitions}, by its
 * key's hash or round robin. It goes to {@link FramedBatch#ANY_PARTITION} if the list is empty, or
 * if the key decides and is null.
 *
 * @param roundRobinStart the index in {@code partitions} of the first row's partition; negative if
 *     the key decides
 */
@Internal
public record Routing(List<Integer> partitions, int roundRobinStart) {
    public static final Routing ANY = new Routing(List.of(), -1);

    public static Routing byKey(int partitionCount) {
        return new Routing(IntStream.range(0, partitionCount).boxed().toList(), -1);
    }

    /**
     * Returns the number of frame.cu's buckets: one for each partition, and one for any partition.
     */
    int buckets() {
        return partitions.size() + 1;
    }

    int partitionOf(int bucket) {
        return bucket < partitions.size() ? partitions.get(bucket) : FramedBatch.ANY_PARTITION;
    }
}
