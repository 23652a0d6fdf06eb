package io.flinkgpu.core.engine;

import org.apache.flink.annotation.Internal;

/** Merges the values of a group. NULLs are ignored, and a group of only NULLs gives NULL. */
@Internal
public enum Reduction {
    /** Of BIGINT, which wraps around; of DOUBLE; or of DECIMAL, where the sum fits the type. */
    SUM,
    /** Of any type that is neither nested nor floating-point. Text is ordered by its bytes. */
    MIN,
    /** Like {@link #MIN}. */
    MAX,
    /** In the order of the rows. Of any type that is not nested. */
    FIRST,
    /** Like {@link #FIRST}. */
    LAST
}
