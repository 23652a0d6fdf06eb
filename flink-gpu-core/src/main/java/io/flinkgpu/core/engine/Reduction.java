package io.flinkgpu.core.engine;

import org.apache.flink.annotation.Internal;

/**
 * How {@link Engine#aggregate} reduces a group's values to one. NULLs are ignored, and a group of
 * only NULLs gives NULL.
 */
@Internal
public enum Reduction {
    /**
     * The sum of BIGINTs, which wraps around; of DOUBLEs; or of DECIMALs, which must fit their
     * type.
     */
    SUM,
    /**
     * The minimum, of any type that is neither nested nor floating-point. Text is ordered by its
     * bytes.
     */
    MIN,
    /** The maximum, of the types that {@link #MIN} takes. */
    MAX,
    /** The first value in the order of the rows, of any type that is not nested. */
    FIRST,
    /** The last value in the order of the rows, of any type that is not nested. */
    LAST
}
