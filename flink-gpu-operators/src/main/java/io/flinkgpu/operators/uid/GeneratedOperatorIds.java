package io.flinkgpu.operators.uid;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hasher;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hashing;

/**
 * Finds the operators in a savepoint that had no uid and read the given operators, by recomputing
 * the ids that Flink generated for them.
 *
 * <p>Flink's {@code StreamGraphHasherV2} derives such an operator's id from three things: the ids
 * of its inputs, its position in a traversal of the whole graph, and the number of its chained
 * outputs. The last two change with the shape of the job, but are small, so all their values can be
 * tried.
 */
final class GeneratedOperatorIds {
    private static final int MULTIPLIER = 37;

    private GeneratedOperatorIds() {}

    /**
     * Returns the stored operators that read exactly these inputs, in their order of creation.
     *
     * @param outputs the largest number of chained outputs to try
     */
    static List<StoredOperator> readersOf(
            List<StoredOperator> inputs, int outputs, Savepoint savepoint) {
        List<StoredOperator> readers = new ArrayList<>();
        for (int place = 0; place < savepoint.operators.size(); place++) {
            for (int chained = 0; chained <= outputs; chained++) {
                savepoint.find(idOf(inputs, place, chained)).ifPresent(readers::add);
            }
        }
        return readers;
    }

    private static OperatorID idOf(List<StoredOperator> inputs, int place, int chained) {
        Hasher hasher = Hashing.murmur3_128(0).newHasher();
        for (int times = 0; times <= chained; times++) {
            hasher.putInt(place);
        }
        byte[] id = hasher.hash().asBytes();
        for (StoredOperator input : inputs) {
            byte[] other = input.id.getBytes();
            for (int index = 0; index < id.length; index++) {
                id[index] = (byte) ((id[index] * MULTIPLIER) ^ other[index]);
            }
        }
        return new OperatorID(id);
    }
}
