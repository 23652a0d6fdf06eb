package io.flinkgpu.e2e.restore;

import io.flinkgpu.e2e.Savepoints;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.flink.runtime.OperatorIDPair;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Tells where Flink would put a savepoint's state, without the cost of running the job. */
final class Restores {
    private Restores() {}

    /**
     * For each stored operator with state, {@code OLD -> NEW} by uid or else by name. {@code NEW}
     * is {@code none} if the job has no place for it.
     */
    static List<String> moves(Path savepoint, StreamExecutionEnvironment env) throws IOException {
        List<OperatorIDPair> operators = operators(env);
        Collection<OperatorState> states = Savepoints.read(savepoint).getOperatorStates();
        List<OperatorID> ids = states.stream().map(OperatorState::getOperatorID).toList();
        List<String> moves = new ArrayList<>();
        for (OperatorState state : states) {
            if (state.getStates().stream().anyMatch(OperatorSubtaskState::hasState)) {
                Optional<String> taker =
                        operators.stream()
                                .filter(
                                        each ->
                                                each.getUserDefinedOperatorID()
                                                        .filter(ids::contains)
                                                        .orElse(each.getGeneratedOperatorID())
                                                        .equals(state.getOperatorID()))
                                .map(each -> String.valueOf(each.getUserDefinedOperatorUid()))
                                .findFirst();
                moves.add(
                        state.getOperatorUid().or(state::getOperatorName).orElseThrow()
                                + " -> "
                                + taker.orElse("none"));
            }
        }
        return moves;
    }

    static List<OperatorIDPair> operators(StreamExecutionEnvironment env) {
        List<OperatorIDPair> operators = new ArrayList<>();
        for (JobVertex vertex : env.getStreamGraph(false).getJobGraph().getVertices()) {
            operators.addAll(vertex.getOperatorIDs());
        }
        return operators;
    }

    /** The uids of the operators whose names begin so, in alphabetical order. */
    static List<String> uids(StreamExecutionEnvironment env, String name) {
        return env.getStreamGraph(false).getStreamNodes().stream()
                .filter(node -> node.getOperatorName().startsWith(name))
                .map(node -> node.getTransformationUID())
                .sorted()
                .toList();
    }
}
