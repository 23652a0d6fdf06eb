package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Direction;
import io.flinkgpu.core.expr.Expr;
import java.io.Serializable;
import org.apache.flink.annotation.Internal;

/** A sort key with its direction. The value is not a ROW, an ARRAY or a MAP. */
@Internal
public record SortKey(Expr value, Direction direction) implements Serializable {
    public static SortKey ascending(Expr value) {
        return new SortKey(value, Direction.ASCENDING);
    }
}
