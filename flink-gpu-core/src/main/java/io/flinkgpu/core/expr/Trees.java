package io.flinkgpu.core.expr;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;

/** Walks a tree of any depth. It keeps its stack on the heap, so the thread's cannot overflow. */
@Internal
public final class Trees {
    private Trees() {}

    private record Visit<N, R>(N node, List<N> children, List<R> results) {
        Visit(N node, List<N> children) {
            this(node, children, new ArrayList<>(children.size()));
        }
    }

    /** Computes a result for each node from those of its children, from left to right. */
    public static <N, R> R fold(
            N root, Function<N, List<N>> children, BiFunction<N, List<R>, R> combine) {
        Deque<Visit<N, R>> ancestors = new ArrayDeque<>();
        Visit<N, R> visit = new Visit<>(root, children.apply(root));
        while (true) {
            if (visit.results.size() < visit.children.size()) {
                N child = visit.children.get(visit.results.size());
                ancestors.push(visit);
                visit = new Visit<>(child, children.apply(child));
                continue;
            }
            R result = combine.apply(visit.node, visit.results);
            if (ancestors.isEmpty()) {
                return result;
            }
            visit = ancestors.pop();
            visit.results.add(result);
        }
    }
}
