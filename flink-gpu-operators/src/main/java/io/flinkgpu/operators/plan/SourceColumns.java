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

    /** Returns the field paths that are read, as a view that grows with each {@link #bind}. */
    public List<List<Integer>> paths() {
        return Collections.unmodifiableList(paths);
    }

    /**
     * Rewrites an expression over the source's declared columns to one over the columns at {@link
     * #paths}, and adds the paths that it reads.
     */
    public Expr bind(Expr expression) {
        return ExprTrees.replaceColumns(
                expression, column -> Exprs.columnHolding(positionOf(column.path()), column));
    }

    /**
     * Rewrites an expression like {@link #bind}, where both the declared and the emitted columns
     * begin with the event time.
     */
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
