package io.flinkgpu.state.store;

import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/**
 * A run of a chunk's rows that share a key group, and are stored as one value.
 *
 * @param first where the run begins in its chunk
 * @param bytes about how large it is before compression
 * @param mostBy a time by which about three quarters of the rows have passed
 */
@Internal
public record Piece(PieceId id, int first, int rows, long bytes, TimeRange times, long mostBy) {
    private static final int SAMPLES = 16;

    /** A piece of the rows with these times, of which there is at least one. */
    public static Piece of(PieceId id, int first, long bytes, long[] times) {

        long[] sample = new long[SAMPLES];
        Arrays.setAll(sample, index -> times[(int) ((long) index * times.length / SAMPLES)]);
        Arrays.sort(sample);
        return new Piece(
                id, first, times.length, bytes, TimeRange.of(times), sample[SAMPLES * 3 / 4]);
    }

    public int end() {
        return first + rows;
    }

    public Piece startingAt(int row) {
        return new Piece(id, row, rows, bytes, times, mostBy);
    }
}
