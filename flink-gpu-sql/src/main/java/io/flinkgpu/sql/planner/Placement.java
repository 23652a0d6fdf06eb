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

/** Decides which nodes of a plan run on the GPU, and why the others do not. */
final class Placement {
    final Job job;

    /** In the order of EXPLAIN. Nodes are equal only to themselves. */
    final Map<ExecNode<?>, Step> steps = new LinkedHashMap<>();

    final Map<ExecNode<?>, String> reasons = new LinkedHashMap<>();

    /**
     * @throws TableException if {@code gpu.sql.fallback} forbids the outcome
     */
    Placement(ExecNodeGraph graph, Job job, PlacementHook hook) {
        this.job = job;
        graph.getRootNodes().forEach(this::place);
        if (job.planner.getTableConfig().get(GpuOptions.SQL_FALLBACK)
                == GpuOptions.Fallback.ALLOW) {
            if (!hook.placesCheapOperators()) {
                leaveCheapRegions();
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
                        .orElseThrow(() -> new UnsupportedOperationException(whyNoForm(node)));
        job.requirePlanVersion(operator.since(), operator.node());
        Step step =
                switch (operator) {
                    case KAFKA_TABLE -> new KafkaScan((StreamExecTableSourceScan) node, job).step();
                    case WATERMARKS -> RowSteps.watermarks(node, job);
                    case MINI_BATCH -> RowSteps.miniBatches(node);
                    case CALC -> RowSteps.calc(node, job);
                    case UNION -> new Step(List.of(node), false, Relation::union, List::of);
                    case TABLE_FUNCTION -> RowSteps.tableFunction(node);
                    case UNNEST -> RowSteps.unnest(node, job);
                    case WINDOW_FUNCTION -> WindowSteps.tableFunction(node, job);
                    case WINDOW_AGGREGATE, TWO_PHASE_WINDOW_AGGREGATE, GROUP_WINDOW_AGGREGATE ->
                            WindowSteps.aggregate(node, job);
                    case GROUP_AGGREGATE, TWO_PHASE_GROUP_AGGREGATE ->
                            GroupSteps.aggregate(node, job);
                    case EXPAND -> RowSteps.expand(node, job);
                    case JOIN -> JoinSteps.regular(node, job);
                    case INTERVAL_JOIN -> JoinSteps.interval(node, job);
                    case WINDOW_JOIN -> JoinSteps.window(node, job);
                    case TEMPORAL_JOIN -> JoinSteps.temporal(node, job);
                    case LOOKUP_JOIN -> new LookupStep((CommonExecLookupJoin) node, job).step();
                    case RANK, SORT_LIMIT, LIMIT -> RankSteps.rank(node, job);
                    case DEDUPLICATE -> RankSteps.deduplicate(node, job);
                    case WINDOW_RANK -> RankSteps.windowRank(node, job);
                    case WINDOW_DEDUPLICATE -> RankSteps.windowDeduplicate(node, job);
                    case OVER -> OverStep.of(node, job);
                    case NORMALIZE -> RankSteps.normalize(node, job);
                    case DROP_UPDATE_BEFORE -> RowSteps.dropUpdateBefore(node);
                };
        job.requireNoStockState(node);
        // Tables must be able to hold all that goes in and comes out.
        Stream.concat(Stream.of(node), step.inputs().stream()).forEach(Nodes::schema);
        return step;
    }

    private static String whyNoForm(ExecNode<?> node) {
        if (materializesUpserts(node)) {
            return "Flink puts a SinkUpsertMaterializer before it, which keeps each key's rows in"
                    + " stock state. A sink needs none if its primary key contains the key by"
                    + " which the query updates";
        } else if (isSink(node)) {
            return "a sink takes rows";
        } else if (node.getInputEdges().isEmpty()) {
            return KafkaScan.NOT_KAFKA;
        } else if (node instanceof StreamExecExchange
                || node instanceof StreamExecLocalWindowAggregate
                || node instanceof StreamExecLocalGroupAggregate
                || node instanceof StreamExecIncrementalGroupAggregate) {
            return "it is part of an operator that stays on stock Flink";
        }
        return "the GPU has no form of " + Nodes.name(node);
    }

    private static boolean isSink(ExecNode<?> node) {
        return node instanceof CommonExecSink || node instanceof CommonExecLegacySink;
    }

    /** The materializer is an operator of the job, but in the plan only a flag of the sink. */
    private static boolean materializesUpserts(ExecNode<?> node) {
        return node instanceof StreamExecSink
                && PlannerMembers.UPSERT_MATERIALIZE.read(node)
                && !PlannerMembers.INPUT_CHANGELOG_MODE.read(node).containsOnly(RowKind.INSERT);
    }

    /**
     * The nodes on stock Flink, but for sources other than Kafka and for sinks without a
     * materializer.
     */
    List<ExecNode<?>> fallbacks() {
        return reasons.keySet().stream()
                .filter(node -> !isSink(node) || materializesUpserts(node))
                .filter(node -> !KafkaScan.NOT_KAFKA.equals(reasons.get(node)))
                .toList();
    }

    /** A step stays if tables reach it from, or go from it to, one that pays off. */
    private void leaveCheapRegions() {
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

    /** How many nodes or steps take a node's result. */
    long consumersOf(ExecNode<?> input) {
        return Stream.concat(steps.keySet().stream(), reasons.keySet().stream())
                .flatMap(node -> inputsOf(node).stream())
                .filter(input::equals)
                .count();
    }
}
