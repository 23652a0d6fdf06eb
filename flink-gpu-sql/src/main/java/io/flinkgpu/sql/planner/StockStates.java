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
final class StockStates {
    private final Savepoint savepoint;
    private final Placement placement;
    private final NodeLineages lineages;

    private StockStates(Savepoint savepoint, Placement placement, NodeLineages lineages) {
        this.savepoint = savepoint;
        this.placement = placement;
        this.lineages = lineages;
    }

    /** This may translate parts of the placement, which then serves for nothing else. */
    static Set<ExecNode<?>> ownersIn(
            Savepoint savepoint, Placement placement, NodeLineages lineages) {
        StockStates states = new StockStates(savepoint, placement, lineages);
        Set<ExecNode<?>> owners = states.steps(states::isSureOwner);
        Set<ExecNode<?>> doubtful = states.steps(states::mayBeOwner);
        try (Rewrite trial = new Rewrite(placement)) {
            // Only its GPU operator knows the name under which that would have stored its state.
            doubtful.stream()
                    .filter(node -> !savepoint.hasOperatorLike(trial.resultOf(node)))
                    .forEach(owners::add);
        }
        return owners;
    }

    private Set<ExecNode<?>> steps(Predicate<ExecNode<?>> anyPart) {
        return placement.steps.values().stream()
                .filter(step -> step.nodes().stream().anyMatch(anyPart))
                .map(step -> step.nodes().get(0))
                .collect(Collectors.toCollection(HashSet::new));
    }

    private List<StockState> statesLike(ExecNode<?> node) {
        return savepoint.stockStatesOf(Nodes.name(node), lineages.of(node));
    }

    private boolean isSureOwner(ExecNode<?> node) {
        return statesLike(node).stream().anyMatch(state -> belongsTo(state, node));
    }

    private boolean belongsTo(StockState state, ExecNode<?> node) {
        return state.hasPlanUid()
                ? state.name().equals(Nodes.name(node) + "[" + node.getId() + "]")
                        || state.name().equals(node.getDescription())
                : state.rows().equals(lineages.of(node).rows());
    }

    /** Whether nodes of its kind have more stock states than those on stock Flink account for. */
    private boolean mayBeOwner(ExecNode<?> node) {
        List<StockState> states = statesLike(node);
        return !states.isEmpty()
                && states.size()
                        > lineages.nodes().stream()
                                .filter(other -> !Collections.disjoint(statesLike(other), states))
                                .filter(
                                        other ->
                                                placement.reasons.containsKey(other)
                                                        || isSureOwner(other))
                                .count();
    }
}
