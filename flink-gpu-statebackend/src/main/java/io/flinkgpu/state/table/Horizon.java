package io.flinkgpu.state.table;

import io.flinkgpu.state.store.Piece;
import java.util.Arrays;

/** The time up to which rows are gone, although chunks may still hold them. */
final class Horizon {
    /** For each key group. They can differ, since subtasks see idleness at different moments. */
    private final long[] restored;

    private long latestRestored = Long.MIN_VALUE;
    private long forgotten = Long.MIN_VALUE;
    private long current = Long.MIN_VALUE;

    Horizon(int keyGroups) {
        restored = new long[keyGroups];
        Arrays.fill(restored, Long.MIN_VALUE);
    }

    void restore(int keyGroup, long time) {
        // As in Flink, time starts afresh after a job was drained.
        if (time != Long.MAX_VALUE) {
            restored[keyGroup] = time;
            latestRestored = Math.max(latestRestored, time);
        }
    }

    /** Lets time start afresh. The caller has marked the rows that had passed as removed. */
    void forgetRestored() {
        forgotten = latestRestored;
        latestRestored = Long.MIN_VALUE;
        Arrays.fill(restored, Long.MIN_VALUE);
    }

    /** The latest time that {@link #forgetRestored} has dropped, or {@code Long.MIN_VALUE}. */
    long forgotten() {
        return forgotten;
    }

    /** Returns whether it has moved. */
    boolean advance(long time) {
        boolean later = time > current;
        current = Math.max(current, time);
        return later;
    }

    long of(int keyGroup) {
        return Math.max(current, restored[keyGroup]);
    }

    long of(Piece piece) {
        return of(piece.id().keyGroup());
    }

    /** That of the key group that is furthest on. */
    long latest() {
        return Math.max(current, latestRestored);
    }

    boolean hasPassed(Piece piece) {
        return piece.times().last() <= of(piece);
    }
}
