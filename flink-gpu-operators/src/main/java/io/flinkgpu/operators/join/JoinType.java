package io.flinkgpu.operators.join;

import org.apache.flink.annotation.Internal;

/** The types of join, and which rows each emits. Side 0 is the left input, and side 1 the right. */
@Internal
public enum JoinType {
    INNER,
    LEFT,
    RIGHT,
    FULL,
    /** Emits the left rows that have a match. */
    SEMI,
    /** Emits the left rows that have no match. */
    ANTI;

    /** Returns whether results have the columns of both sides, as in all but SEMI and ANTI. */
    public boolean emitsPairs() {
        return this != SEMI && this != ANTI;
    }

    /**
     * Returns whether a row of this side can be a result without a partner, depending on its number
     * of matches. That is true for the outer sides of an outer join, and the left side of SEMI and
     * ANTI.
     */
    boolean emitsUnpaired(int side) {
        return this == FULL || (this != INNER && side == (this == RIGHT ? 1 : 0));
    }

    /**
     * Returns whether a row with this number of matches is a result without a partner. Applies only
     * to a side for which {@link #emitsUnpaired} is true.
     */
    boolean isUnpairedResult(long matches) {
        return (matches > 0) == (this == SEMI);
    }
}
