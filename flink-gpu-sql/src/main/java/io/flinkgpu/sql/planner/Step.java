package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.plan.Relation;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecExchange;

/**
 * The GPU form of one or more of Flink's nodes.
 *
 * @param nodes those that it stands for: each takes its input from the next
 * @param paysOff whether it saves more than converting rows to tables and back would cost
 * @param build makes the first node's result from the last one's inputs
 * @param notes what EXPLAIN says about it, once it is built
 */
record Step(
        List<ExecNode<?>> nodes,
        boolean paysOff,
        Function<List<Relation>, Relation> build,
        Supplier<List<PlanReport.Note>> notes) {
    /** A step of one node with one input, which computes what that translator has made. */
    static Step of(ExecNode<?> node, RexTranslator expressions, UnaryOperator<Relation> build) {
        return new Step(
                List.of(node),
                expressions.isCostly(),
                inputs -> build.apply(inputs.get(0)),
                expressions::notes);
    }

    /**
     * A step that shuffles its inputs itself, and so stands for the exchanges before its last node
     * as well.
     */
    static Step keyed(List<ExecNode<?>> nodes, Function<List<Relation>, Relation> build) {
        return new Step(nodes, true, build, List::of);
    }

    /** Returns the results of a keyed operator. As in Flink, one without keys has one subtask. */
    static Relation singleIfKeyless(Relation results, List<Expr> keys) {
        if (keys.isEmpty()) {
            results.origin().setParallelism(1);
            results.origin().setMaxParallelism(1);
        }
        return results;
    }

    boolean shuffles() {
        return nodes.size() > 1
                || Nodes.inputs(nodes.get(0)).stream()
                        .anyMatch(StreamExecExchange.class::isInstance);
    }

    /** Those of the last node, or of the exchanges before it. */
    List<ExecNode<?>> inputs() {
        return Nodes.inputs(nodes.get(nodes.size() - 1)).stream()
                .<ExecNode<?>>map(Nodes::beforeExchange)
                .toList();
    }
}
