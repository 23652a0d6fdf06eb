package io.flinkgpu.sql.planner;

import io.flinkgpu.operators.uid.Savepoint;
import io.flinkgpu.operators.uid.Savepoint.StockState;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;

/**
 * Finds the nodes that the GPU could run, but whose state in a savepoint is a stock operator's.
 * They must stay on stock Flink, since that state cannot move.
 */
final class StockStateOwners {
    private final Savepoint savepoint;
    private final NodePlacement placement;
    private final NodeLineages lineages;

    private StockStateOwners(Savepoint savepoint, NodePlacement placement, NodeLineages lineages) {
        this.savepoint = savepoint;
        this.placement = placement;
        this.lineages = lineages;
    }

    /**
     * Returns the nodes that must stay on stock Flink. This may build some of the placement's
     * operators, so the caller must discard the placement afterwards.
     */
    static Set<ExecNode<?>> ownersIn(
            Savepoint savepoint, NodePlacement placement, NodeLineages lineages) {
        StockStateOwners states = new StockStateOwners(savepoint, placement, lineages);
        Set<ExecNode<?>> owners = states.steps(states::isCertainOwner);
        Set<ExecNode<?>> possible = states.steps(states::mayBeOwner);
        try (PlanRewrite trial = new PlanRewrite(placement)) {
            // The name under which a GPU operator stores its state is known only once that operator
            // is built.
            possible.stream()
                    .filter(node -> !savepoint.hasOperatorLike(trial.resultOf(node)))
                    .forEach(owners::add);
        }
        return owners;
    }

    private Set<ExecNode<?>> steps(Predicate<ExecNode<?>> anyPart) {
        return placement.translations.values().stream()
                .filter(step -> step.nodes().stream().anyMatch(anyPart))
                .map(step -> step.nodes().get(0))
                .collect(Collectors.toCollection(HashSet::new));
    }

    private List<StockState> statesLike(ExecNode<?> node) {
        return savepoint.stockStatesOf(ExecNodes.name(node), lineages.of(node));
    }

    private boolean isCertainOwner(ExecNode<?> node) {
        return statesLike(node).stream().anyMatch(state -> belongsTo(state, node));
    }

    private boolean belongsTo(StockState state, ExecNode<?> node) {
        return state.hasPlanUid()
                ? state.name().equals(ExecNodes.name(node) + "[" + node.getId() + "]")
                        || state.name().equals(node.getDescription())
                : state.rows().equals(lineages.of(node).rows());
    }

    /**
     * Whether the savepoint has more stock states for this kind of node than are accounted for by
     * the nodes that stay on stock Flink anyway.
     */
    private boolean mayBeOwner(ExecNode<?> node) {
        List<StockState> states = statesLike(node);
        return !states.isEmpty()
                && states.size()
                        > lineages.nodes().stream()
                                .filter(other -> !Collections.disjoint(statesLike(other), states))
                                .filter(
                                        other ->
                                                placement.stockReasons.containsKey(other)
                                                        || isCertainOwner(other))
                                .count();
    }
}
