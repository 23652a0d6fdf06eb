package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.internals.PrivateField;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.sql.GpuOperators;
import io.flinkgpu.sql.SqlTypes;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.planner.plan.nodes.exec.ExecEdge;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeContext;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecExchange;
import org.apache.flink.table.types.logical.RowType;

/** Reads Flink's plan nodes. {@link GpuOperators} lists the versions whose fields are known. */
final class Nodes {
    private Nodes() {}

    static Optional<GpuOperators> operatorOf(ExecNode<?> node) {
        ExecNodeContext type = PlannerMembers.NODE_CONTEXT.read(node);
        return GpuOperators.of(type.getName() + "_" + type.getVersion());
    }

    static List<ExecNode<?>> inputs(ExecNode<?> node) {
        return node.getInputEdges().stream().<ExecNode<?>>map(ExecEdge::getSource).toList();
    }

    static ExecNode<?> input(ExecNode<?> node) {
        return inputs(node).get(0);
    }

    /** These nodes, and all that they depend on. */
    static Set<ExecNode<?>> withAllInputs(List<ExecNode<?>> nodes) {
        Set<ExecNode<?>> all = new HashSet<>(nodes);
        for (Deque<ExecNode<?>> open = new ArrayDeque<>(all); !open.isEmpty(); ) {
            inputs(open.remove()).stream().filter(all::add).forEach(open::add);
        }
        return all;
    }

    /**
     * A time attribute in milliseconds. Flink's keyed operators read a NULL, as from an outer join,
     * as 1970.
     */
    static Expr time(RowType input, int column) {
        return Exprs.coalesce(Exprs.epochMillis(Exprs.column(input, column)), Exprs.literal(0L));
    }

    /** The input of an exchange, or any other node itself. */
    static ExecNode<?> beforeExchange(ExecNode<?> node) {
        return node instanceof StreamExecExchange ? input(node) : node;
    }

    /** Empty if the field is null. */
    static <T> List<T> list(Object node, PrivateField<?> field, Class<T> elements) {
        return field.find(node).stream()
                .flatMap(all -> ((List<?>) all).stream())
                .map(elements::cast)
                .toList();
    }

    /** The columns at some indexes, as values that rows are grouped or ordered by. */
    static List<Expr> keys(RowType input, int[] indexes) {
        return Arrays.stream(indexes)
                .mapToObj(key -> AggregateCalls.flat(Exprs.column(input, key)))
                .toList();
    }

    /**
     * Columns of a relation as the results of a node: with the names of its schema, and cast to
     * those types.
     */
    static Relation resultsOf(RowType schema, Relation relation, List<Expr> columns) {
        return relation.select(
                schema.getFieldNames(),
                IntStream.range(0, columns.size())
                        .mapToObj(index -> Exprs.cast(columns.get(index), schema.getTypeAt(index)))
                        .toList());
    }

    static RowType schema(ExecNode<?> node) {
        return SqlTypes.schemaOf(node.getOutputType());
    }

    /** Such as {@code Calc}. */
    static String name(ExecNode<?> node) {
        return node.getDescription().split("\\(", 2)[0];
    }

    /** A node keeps what it was translated to, inputs and all. */
    static void forgetTranslation(ExecNode<?> node) {
        PlannerMembers.TRANSFORMATION.write(node, null);
    }

    /** That of an anonymous table has a count in it, which differs from run to run. */
    static String nameOf(ContextResolvedTable table) {
        return table.isAnonymous() ? "anonymous" : table.getIdentifier().getObjectName();
    }
}
