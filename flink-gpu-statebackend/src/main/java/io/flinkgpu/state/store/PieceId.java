package io.flinkgpu.state.store;

import org.apache.flink.annotation.Internal;

/**
 * Identifies a stored piece by a number that is unique within its key group. A piece's number is
 * not negative; its bitmap of removed rows has the complement of that number.
 */
@Internal
public record PieceId(int keyGroup, long number) {
    /** Returns the id under which this piece's bitmap of removed rows is stored. */
    public PieceId removedRows() {
        return new PieceId(keyGroup, ~number);
    }

    @Override
    public String toString() {
        return number < 0
                ? "the list of rows removed from " + removedRows()
                : "piece " + number + " of key group " + keyGroup;
    }
}
