package io.flinkgpu.sql.planner;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.sql.GpuOperators;
import io.flinkgpu.sql.PlacementHook;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.api.TableException;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeGraph;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecLegacySink;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecLookupJoin;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecSink;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecExchange;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecIncrementalGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecLocalGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecLocalWindowAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecSink;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecTableSourceScan;
import org.apache.flink.types.RowKind;

/**
 * Decides which nodes of a plan run on the GPU, and records why each other node stays on stock
 * Flink.
 *
 * <p>The constructor walks the plan from its sinks, and asks a translator for each node's
 * {@link Step}. A translator refuses a node by throwing {@link UnsupportedOperationException},
 * whose message EXPLAIN shows after the node's name. To support another kind of node, add a
 * constant to {@link GpuOperators} and a case to {@link #translate}.
 *
 * <p>{@link GpuStreamPlanner} creates it while it translates a plan, and hands it to
 * {@link Rewrite} on the same thread.
 */
final class Placement {
    final Job context;

    /** The nodes that run on the GPU, in the order of EXPLAIN. Nodes compare by identity. */
    final Map<ExecNode<?>, Step> steps = new LinkedHashMap<>();

    /** The nodes that stay on stock Flink, each with the reason that EXPLAIN shows. */
    final Map<ExecNode<?>, String> reasons = new LinkedHashMap<>();

    /**
     * Places all nodes of the plan.
     *
     * @throws TableException if {@code gpu.sql.fallback} is {@code fail} and there are
     *     {@link #fallbacks}
     */
    Placement(ExecNodeGraph graph, Job context, PlacementHook hook) {
        this.context = context;
        graph.getRootNodes().forEach(this::place);
        if (context.planner.getTableConfig().get(GpuOptions.SQL_FALLBACK)
                == GpuOptions.Fallback.ALLOW) {
            if (!hook.placesCheapOperators()) {
                leaveCheapNodesOnStock();
            }
        } else if (!fallbacks().isEmpty()) {
            throw new TableException(
                    String.format(
                            "%s is fail, and these operators would stay on stock Flink:%n%s",
                            GpuOptions.SQL_FALLBACK.key(), PlanReport.reasons(this, fallbacks())));
        }
        hook.placed(
                steps.keySet().stream()
                        .flatMap(node -> Nodes.operatorOf(node).stream())
                        .collect(Collectors.toSet()));
    }

    private void place(ExecNode<?> node) {
        if (steps.containsKey(node) || reasons.containsKey(node)) {
            return;
        }
        Nodes.forgetTranslation(node);
        try {
            steps.put(node, translate(node));
        } catch (UnsupportedOperationException e) {
            reasons.put(node, String.valueOf(e.getMessage()));
        }
        inputsOf(node).forEach(this::place);
    }

    List<ExecNode<?>> inputsOf(ExecNode<?> node) {
        Step step = steps.get(node);
        return step == null ? Nodes.inputs(node) : step.inputs();
    }

    private Step translate(ExecNode<?> node) {
        GpuOperators operator =
                Nodes.operatorOf(node)
                        .orElseThrow(() -> new UnsupportedOperationException(whyUnsupported(node)));
        context.requirePlanVersion(operator.since(), operator.node());
        Step step =
                switch (operator) {
                    case KAFKA_TABLE -> new KafkaScan((StreamExecTableSourceScan) node, context).step();
                    case WATERMARKS -> RowSteps.watermarks(node, context);
                    case MINI_BATCH -> RowSteps.miniBatches(node);
                    case CALC -> RowSteps.calc(node, context);
                    case UNION -> new Step(List.of(node), false, Relation::union, List::of);
                    case TABLE_FUNCTION -> RowSteps.tableFunction(node);
                    case UNNEST -> RowSteps.unnest(node, context);
                    case WINDOW_FUNCTION -> WindowSteps.tableFunction(node, context);
                    case WINDOW_AGGREGATE, TWO_PHASE_WINDOW_AGGREGATE, GROUP_WINDOW_AGGREGATE ->
                            WindowSteps.aggregate(node, context);
                    case GROUP_AGGREGATE, TWO_PHASE_GROUP_AGGREGATE ->
                            GroupSteps.aggregate(node, context);
                    case EXPAND -> RowSteps.expand(node, context);
                    case JOIN -> JoinSteps.regular(node, context);
                    case INTERVAL_JOIN -> JoinSteps.interval(node, context);
                    case WINDOW_JOIN -> JoinSteps.window(node, context);
                    case TEMPORAL_JOIN -> JoinSteps.temporal(node, context);
                    case LOOKUP_JOIN -> new LookupStep((CommonExecLookupJoin) node, context).step();
                    case RANK, SORT_LIMIT, LIMIT -> RankSteps.rank(node, context);
                    case DEDUPLICATE -> RankSteps.deduplicate(node, context);
                    case WINDOW_RANK -> RankSteps.windowRank(node, context);
                    case WINDOW_DEDUPLICATE -> RankSteps.windowDeduplicate(node, context);
                    case OVER -> OverStep.of(node, context);
                    case NORMALIZE -> RankSteps.normalize(node, context);
                    case DROP_UPDATE_BEFORE -> RowSteps.dropUpdateBefore(node);
                };
        context.requireNoStockState(node);
        // Refuses the node if an input or its output has a type that tables cannot hold.
        Stream.concat(Stream.of(node), step.inputs().stream()).forEach(Nodes::schema);
        return step;
    }

    private static String whyUnsupported(ExecNode<?> node) {
        if (materializesUpserts(node)) {
            return
                    "Flink puts a SinkUpsertMaterializer before it, which runs on the CPU and keeps"
                            + " each key's rows in state. Flink leaves that out if the sink's"
                            + " primary key contains the query's upsert key";
        } else if (isSink(node)) {
            return "sinks are always Flink's own operators";
        } else if (node.getInputEdges().isEmpty()) {
            return KafkaScan.NOT_KAFKA;
        } else if (node instanceof StreamExecExchange
                || node instanceof StreamExecLocalWindowAggregate
                || node instanceof StreamExecLocalGroupAggregate
                || node instanceof StreamExecIncrementalGroupAggregate) {
            return "it is part of an operator that stays on stock Flink";
        }
        return "the GPU does not support " + Nodes.name(node);
    }

    private static boolean isSink(ExecNode<?> node) {
        return node instanceof CommonExecSink || node instanceof CommonExecLegacySink;
    }

    /**
     * Whether Flink puts a SinkUpsertMaterializer before this sink. That is an operator of the job,
     * but in the plan only a flag of the sink.
     */
    private static boolean materializesUpserts(ExecNode<?> node) {
        return node instanceof StreamExecSink
                && PlannerMembers.UPSERT_MATERIALIZE.read(node)
                && !PlannerMembers.INPUT_CHANGELOG_MODE.read(node).containsOnly(RowKind.INSERT);
    }

    /**
     * Returns the nodes that count as having fallen back to stock Flink. Sources other than Kafka,
     * and sinks without a materializer, do not count.
     */
    List<ExecNode<?>> fallbacks() {
        return reasons.keySet().stream()
                .filter(node -> !isSink(node) || materializesUpserts(node))
                .filter(node -> !KafkaScan.NOT_KAFKA.equals(reasons.get(node)))
                .toList();
    }

    /**
     * Moves connected groups of GPU nodes back to stock Flink if no node of the group saves more
     * than the conversions between rows and tables cost.
     */
    private void leaveCheapNodesOnStock() {
        Set<ExecNode<?>> kept = new HashSet<>();
        for (int before = -1; before < kept.size(); ) {
            before = kept.size();
            steps.forEach(
                    (node, step) -> {
                        if (step.paysOff()
                                || kept.contains(node)
                                || step.inputs().stream().anyMatch(kept::contains)) {
                            kept.add(node);
                            step.inputs().stream().filter(steps::containsKey).forEach(kept::add);
                        }
                    });
        }
        steps.keySet().stream()
                .filter(node -> !kept.contains(node))
                .forEach(
                        node ->
                                reasons.put(
                                        node,
                                        "converting its rows to tables and back would cost more"
                                                + " than it saves"));
        steps.keySet().retainAll(kept);
    }

    /** Returns how many nodes, on the GPU or on stock Flink, read this node's output. */
    long consumersOf(ExecNode<?> input) {
        return Stream.concat(steps.keySet().stream(), reasons.keySet().stream())
                .flatMap(node -> inputsOf(node).stream())
                .filter(input::equals)
                .count();
    }
}
