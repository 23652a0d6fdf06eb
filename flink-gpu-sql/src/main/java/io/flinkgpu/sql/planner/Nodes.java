package io.flinkgpu.sql.planner;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.sql.GpuOperators;
import io.flinkgpu.sql.SqlTypes;
import java.util.List;
import java.util.Optional;
import org.apache.calcite.rex.RexNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecEdge;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeContext;
import org.apache.flink.table.types.logical.RowType;

/** Reads Flink's plan nodes. {@link GpuOperators} lists the versions whose fields are known. */
final class Nodes {
    private Nodes() {}

    static Optional<GpuOperators> operatorOf(ExecNode<?> node) {
        ExecNodeContext type = PrivateFields.read(node, "context", ExecNodeContext.class);
        return GpuOperators.of(type.getName() + "_" + type.getVersion());
    }

    static List<ExecNode<?>> inputs(ExecNode<?> node) {
        return node.getInputEdges().stream().<ExecNode<?>>map(ExecEdge::getSource).toList();
    }

    static ExecNode<?> input(ExecNode<?> node) {
        return inputs(node).get(0);
    }

    static RowType schema(ExecNode<?> node) {
        return SqlTypes.schemaOf(node.getOutputType());
    }

    static RexNode expression(ExecNode<?> node, String field) {
        return PrivateFields.read(node, field, RexNode.class);
    }

    /** Such as {@code Calc}. */
    static String name(ExecNode<?> node) {
        return node.getDescription().split("\\(", 2)[0];
    }

    /** A node keeps what it was translated to, inputs and all. */
    static void forgetTranslation(ExecNode<?> node) {
        PrivateFields.clear(node, "transformation");
    }
}
