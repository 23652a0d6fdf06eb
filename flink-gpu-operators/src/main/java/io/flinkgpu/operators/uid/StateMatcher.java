package io.flinkgpu.operators.uid;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.graph.StreamingJobGraphGenerator;
import org.apache.flink.util.StringUtils;

/**
 * Pairs the operators of a job with those of its savepoint, the surest pairs first. It never
 * chooses between equally good candidates: they stay unpaired, for {@link RestoreCheck} to name.
 */
final class StateMatcher {
    final Savepoint savepoint;

    private final List<JobOperator> operators;
    private final Map<JobOperator, StoredOperator> pairs = new LinkedHashMap<>();
    private final Set<StoredOperator> unclaimed;

    StateMatcher(List<JobOperator> operators, Savepoint savepoint) {
        this.operators = operators;
        this.savepoint = savepoint;
        unclaimed = new LinkedHashSet<>(savepoint.operators);

        operators.stream().filter(each -> each.isExplicit).forEach(this::pairExplicit);
        unpaired().forEach(this::pairUnchanged);
        // Sinks are found by name, and then tell which of several candidates feeds them.
        NameMatcher byName = new NameMatcher(this, operators);
        byName.pairSingles();
        pairChanged(DefaultUid::isTwinOf, each -> true);
        Predicate<JobOperator> mayBeEdited = each -> !feedsOnlyNewSinks(each);
        pairChanged(DefaultUid::hasSameSourcesAndKeys, mayBeEdited);
        pairChanged(DefaultUid::hasNestedSourcesAndSameKeys, mayBeEdited);
        byName.pairAll();
        unpaired().forEach(this::pairFinished);
    }

    static OperatorID idOf(String uid) {
        return StreamingJobGraphGenerator.generateOperatorID(uid);
    }

    Optional<StoredOperator> storedOf(JobOperator operator) {
        return Optional.ofNullable(pairs.get(operator));
    }

    /** Those that may still get state. One with an explicit uid has only what lies under that. */
    List<JobOperator> unpaired() {
        return operators.stream()
                .filter(each -> !each.isExplicit && !pairs.containsKey(each))
                .toList();
    }

    List<StoredOperator> unclaimed(Predicate<StoredOperator> wanted) {
        return unclaimed.stream().filter(wanted).toList();
    }

    void pair(JobOperator operator, StoredOperator stored) {
        if (unclaimed.remove(stored)) {
            pairs.put(operator, stored);
        }
    }

    /** Whether it feeds a sink or a stateful operator that the savepoint's job had too. */
    boolean feedsPaired(JobOperator operator) {
        return operator.downstream.stream()
                .anyMatch(
                        later ->
                                storedOf(later)
                                        .filter(stored -> later.isLast() || stored.hasState())
                                        .isPresent());
    }

    /** If what feeds it is new too, it belongs to a new query and not to an edited one. */
    boolean feedsOnlyNewSinks(JobOperator operator) {
        return !operator.isLast()
                && operator.downstream.stream()
                        .filter(JobOperator::isLast)
                        .allMatch(this::isNewSink);
    }

    /** Only a table, a topic or a uid tells one sink from another. */
    private boolean isNewSink(JobOperator sink) {
        if (pairs.containsKey(sink)) {
            return false;
        }
        return sink.isExplicit
                || (sink.note.isEndpoint
                        && savepoint.operators.stream()
                                .noneMatch(
                                        each ->
                                                each.nameWithoutCounts.equals(
                                                        sink.nameWithoutCounts)));
    }

    private void pairExplicit(JobOperator operator) {
        Optional.ofNullable(operator.node.getUserHash())
                .flatMap(hash -> savepoint.find(new OperatorID(StringUtils.hexStringToByte(hash))))
                .or(() -> savepoint.find(operator.earlyId))
                .ifPresent(stored -> pair(operator, stored));
    }

    /** An operator without twins may have had some. */
    private void pairUnchanged(JobOperator operator) {
        DefaultUid uid = operator.defaultUid;
        savepoint
                .find(idOf(uid.toString()))
                .or(() -> savepoint.find(idOf(uid.withTwin(operator.consumers()).toString())))
                .ifPresent(stored -> pair(operator, stored));
    }

    /** Pairs two that are alike, if no other stored operator and no other of the job is too. */
    private void pairChanged(
            BiPredicate<DefaultUid, DefaultUid> alike, Predicate<JobOperator> eligible) {
        for (StoredOperator stored : unclaimed(each -> each.defaultUid != null)) {
            DefaultUid uid = requireNonNull(stored.defaultUid);
            List<JobOperator> candidates =
                    unpaired().stream()
                            .filter(each -> alike.test(uid, each.defaultUid))
                            .filter(eligible)
                            .toList();
            if (candidates.size() > 1) {
                candidates = candidates.stream().filter(this::feedsPaired).toList();
            }
            if (candidates.size() == 1) {
                DefaultUid candidate = candidates.get(0).defaultUid;
                List<StoredOperator> rivals =
                        unclaimed(
                                each ->
                                        each.defaultUid != null
                                                && alike.test(each.defaultUid, candidate));
                if (rivals.size() == 1) {
                    pair(candidates.get(0), stored);
                }
            }
        }
    }

    /**
     * Flink wants every operator behind finished sources to have finished too. That mark is all
     * that such operators have stored, so one of the same name serves as well as another.
     */
    private void pairFinished(JobOperator operator) {
        boolean finished =
                operator.sources().stream()
                        .allMatch(
                                source ->
                                        storedOf(source)
                                                .filter(stored -> stored.state.isFullyFinished())
                                                .isPresent());
        if (finished) {
            unclaimed(
                            each ->
                                    each.state.isFullyFinished()
                                            && each.nameWithoutCounts.equals(
                                                    operator.nameWithoutCounts))
                    .stream()
                    .findFirst()
                    .ifPresent(stored -> pair(operator, stored));
        }
    }
}
