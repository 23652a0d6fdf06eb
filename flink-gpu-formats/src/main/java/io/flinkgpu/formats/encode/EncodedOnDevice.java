package io.flinkgpu.formats.encode;

import java.nio.IntBuffer;
import java.util.BitSet;
import org.apache.flink.annotation.Internal;

/**
 * The messages of a table's first rows, in device memory. As in rows.cuh, a message takes one byte
 * more than it has, and a row that is left to Flink's serializer takes none.
 *
 * @param ends where each row's message ends, on the host
 * @param endsAddress the same numbers on the device
 * @param address where the first message begins
 */
@Internal
public record EncodedOnDevice(IntBuffer ends, long endsAddress, long address) {
    public int rows() {
        return ends.limit();
    }

    public int bytes() {
        return ends.get(rows() - 1);
    }

    /** The rows that have no message. */
    public BitSet leftToFlink() {
        BitSet left = new BitSet();
        for (int row = 0, start = 0; row < rows(); start = ends.get(row++)) {
            if (ends.get(row) == start) {
                left.set(row);
            }
        }
        return left;
    }
}
