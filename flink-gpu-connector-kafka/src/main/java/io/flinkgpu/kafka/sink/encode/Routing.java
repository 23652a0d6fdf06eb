package io.flinkgpu.kafka.sink.encode;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * How rows find their partitions. A row goes to one of {@code partitions} by its key's hash or in
 * turn. It goes to {@link FramedBatch#ANY_PARTITION} if there are none, or if the key decides and
 * is null.
 *
 * @param roundRobinStart the index of the first row's partition; negative where the key decides
 */
@Internal
public record Routing(List<Integer> partitions, int roundRobinStart) {
    public static final Routing ANY = new Routing(List.of(), -1);

    public static Routing byKey(int partitionCount) {
        return new Routing(IntStream.range(0, partitionCount).boxed().toList(), -1);
    }

    /** As in frame.cu, the partitions and then the one bucket for any partition. */
    int buckets() {
        return partitions.size() + 1;
    }

    int partitionOf(int bucket) {
        return bucket < partitions.size() ? partitions.get(bucket) : FramedBatch.ANY_PARTITION;
    }
}
