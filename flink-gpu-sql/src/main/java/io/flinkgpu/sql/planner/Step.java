package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.plan.Relation;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;

/**
 * The GPU form of one or more of Flink's nodes.
 *
 * @param nodes those that it stands for: each takes its input from the next
 * @param paysOff whether it saves more than converting rows to tables and back would cost
 * @param shuffles whether it shuffles its inputs itself, and so stands for the exchanges before its
 *     last node as well
 * @param build makes the first node's result from the last one's inputs
 * @param notes what EXPLAIN says about it, once it is built
 */
record Step(
        List<ExecNode<?>> nodes,
        boolean paysOff,
        boolean shuffles,
        Function<List<Relation>, Relation> build,
        Supplier<List<PlanReport.Note>> notes) {
    /** A step that leaves each row in its subtask. */
    Step(
            List<ExecNode<?>> nodes,
            boolean paysOff,
            Function<List<Relation>, Relation> build,
            Supplier<List<PlanReport.Note>> notes) {
        this(nodes, paysOff, false, build, notes);
    }

    /** A step of one node with one input, which computes what that translator has made. */
    static Step of(ExecNode<?> node, RexTranslator expressions, UnaryOperator<Relation> build) {
        return new Step(
                List.of(node),
                expressions.isCostly(),
                inputs -> build.apply(inputs.get(0)),
                expressions::notes);
    }

    static Step keyed(List<ExecNode<?>> nodes, Function<List<Relation>, Relation> build) {
        return new Step(nodes, true, true, build, List::of);
    }

    /** Returns the results of a keyed operator. As in Flink, one without keys has one subtask. */
    static Relation singleIfKeyless(Relation results, List<Expr> keys) {
        if (keys.isEmpty()) {
            results.origin().setParallelism(1);
            results.origin().setMaxParallelism(1);
        }
        return results;
    }

    List<ExecNode<?>> inputs() {
        List<ExecNode<?>> direct = Nodes.inputs(nodes.get(nodes.size() - 1));
        return shuffles ? direct.stream().<ExecNode<?>>map(Nodes::beforeExchange).toList() : direct;
    }
}
