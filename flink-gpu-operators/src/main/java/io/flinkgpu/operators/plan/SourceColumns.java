package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.flink.annotation.Internal;

/** Collects the columns and nested fields that a job reads, so that its source makes no others. */
@Internal
public final class SourceColumns {
    private final List<List<Integer>> paths = new ArrayList<>();

    /** A view, which grows with each {@link #bind}. */
    public List<List<Integer>> paths() {
        return Collections.unmodifiableList(paths);
    }

    /** An expression over the declared columns, as one over the columns at {@link #paths}. */
    public Expr bind(Expr expression) {
        return ExprTrees.replaceColumns(
                expression, column -> Exprs.columnHolding(positionOf(column.path()), column));
    }

    /** Like {@link #bind}, where the event time comes first on both sides. */
    Expr bindAfterTime(Expr expression) {
        return ExprTrees.replaceColumns(
                expression,
                column -> {
                    List<Integer> path = new ArrayList<>(column.path());
                    path.set(0, path.get(0) - 1);
                    return path.get(0) < 0
                            ? column
                            : Exprs.columnHolding(1 + positionOf(path), column);
                });
    }

    private int positionOf(List<Integer> path) {
        if (!paths.contains(path)) {
            paths.add(List.copyOf(path));
        }
        return paths.indexOf(path);
    }
}
