package io.flinkgpu.state.store;

import org.apache.flink.annotation.Internal;

/** Names a stored piece. Its number is unique within its key group, and not negative. */
@Internal
public record PieceId(int keyGroup, long number) {
    /** Where the bitmap of this piece's removed rows is stored. */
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
