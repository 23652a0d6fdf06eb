package io.flinkgpu.core.engine;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;

/** How one column orders rows. Where its NULLs go does not depend on {@code descending}. */
@Internal
public record Direction(boolean descending, boolean nullsLast) implements Serializable {
    public static final Direction ASCENDING = new Direction(false, false);
    public static final Direction DESCENDING = new Direction(true, true);
}
