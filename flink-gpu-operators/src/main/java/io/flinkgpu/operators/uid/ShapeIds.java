package io.flinkgpu.operators.uid;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hasher;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hashing;

/**
 * Finds the operators without a uid that read given ones in the job that wrote a savepoint.
 *
 * <p>Flink's {@code StreamGraphHasherV2} makes such an operator's id from three things: its inputs'
 * ids, its place in a walk of the whole graph, and the number of its chained outputs. The last two
 * change with the shape of the job, but are small, so all their values can be tried.
 */
final class ShapeIds {
    private static final int MULTIPLIER = 37;

    private ShapeIds() {}

    /** Those with exactly these inputs and at most so many outputs, in the order of building. */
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
