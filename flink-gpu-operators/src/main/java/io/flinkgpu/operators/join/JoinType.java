package io.flinkgpu.operators.join;

import org.apache.flink.annotation.Internal;

/** Which rows a join gives. Side 0 is the left, and 1 the right. */
@Internal
public enum JoinType {
    INNER,
    LEFT,
    RIGHT,
    FULL,
    /** The left rows that have a match. */
    SEMI,
    /** The left rows that have none. */
    ANTI;

    public boolean givesPairs() {
        return this != SEMI && this != ANTI;
    }

    /**
     * Whether a side's rows may be results by themselves, so that it matters whether they have a
     * match.
     */
    boolean givesAlone(int side) {
        return this == FULL || (this != INNER && side == (this == RIGHT ? 1 : 0));
    }

    /** For such a side: whether a row with so many matches is a result by itself. */
    boolean isAlone(long matches) {
        return (matches > 0) == (this == SEMI);
    }
}
