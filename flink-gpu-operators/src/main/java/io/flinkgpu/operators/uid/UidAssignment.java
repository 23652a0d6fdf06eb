package io.flinkgpu.operators.uid;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.internals.RuntimeMembers;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.transformations.SinkTransformation;
import org.apache.flink.streaming.api.transformations.SourceTransformation;

/**
 * Gives its default uid to each operator of a complete job that has no explicit one. Where the
 * operator's state lies under another id, that becomes its uid hash: Flink restores from the hash
 * if the savepoint has it, and writes under the uid.
 */
final class UidAssignment {
    private final List<JobOperator> operators;
    private final Set<String> explicitUids;

    /** Those that share their plain uid or else their name, and so had ids by their order. */
    private final Set<JobOperator> namesakes = new HashSet<>();

    /** Whether the user has said that the job is one of plan versions 1 to 3. */
    private final boolean earlyVersion;

    private UidAssignment(List<JobOperator> all, Set<String> explicitUids, boolean earlyVersion) {
        this.explicitUids = explicitUids;
        this.earlyVersion = earlyVersion;
        operators = all.stream().filter(each -> !each.isExplicit).toList();
        JobOperators.groups(
                        operators,
                        each -> requireNonNullElse(each.note.plainUid, each.nameWithoutCounts))
                .stream()
                .filter(group -> group.size() > 1)
                .forEach(namesakes::addAll);
    }

    /** May run again for the same job, since Flink may make its graph more than once. */
    static void run(StreamExecutionEnvironment env, List<Transformation<?>> job) {
        List<Transformation<?>> transformations = JobOperators.withInputs(job);
        Set<String> explicitUids =
                transformations.stream()
                        .filter(Uids::isExplicit)
                        .map(Transformation::getUid)
                        .collect(Collectors.toSet());
        transformations.forEach(each -> undo(each, explicitUids));
        Optional<Savepoint> savepoint = Savepoint.of(env.getConfiguration());
        if (transformations.stream().noneMatch(Uids::isOurs)
                && savepoint.filter(Savepoint::isFromGpuJob).isEmpty()) {
            // The job is stock Flink's in every way, and may go on without flink-gpu.
            return;
        }
        List<JobOperator> all = JobOperators.of(env, job);
        UidAssignment assignment =
                new UidAssignment(
                        all,
                        explicitUids,
                        env.getConfiguration()
                                .getOptional(GpuOptions.SQL_PLAN_VERSION)
                                .filter(version -> version < DefaultUid.PLAN_VERSION)
                                .isPresent());
        if (savepoint.isEmpty()) {
            assignment.operators.forEach(assignment::assignWithoutSavepoint);
            return;
        }
        StateMatcher matcher = new StateMatcher(all, savepoint.get());
        RestoreCheck.checkExplicit(all, matcher);
        RestoreCheck.checkUnclaimed(matcher);
        assignment.operators.forEach(operator -> assignment.assign(operator, matcher));
        for (JobOperator operator : all) {
            matcher.storedOf(operator).ifPresent(stored -> keepKeyGroups(operator, stored));
        }
    }

    private static void undo(Transformation<?> operator, Set<String> explicitUids) {
        Note note = Uids.noteOf(operator).orElse(null);
        if (note == null) {
            return;
        }
        if (!Uids.isExplicit(operator)) {
            // The user may have given this uid to another operator, to claim the state under it.
            note.givenUid =
                    explicitUids.contains(note.numberedUid)
                            ? note.numberedUid + "-displaced"
                            : note.numberedUid;
            operator.setUid(note.givenUid);
        }
        if (note.hasGivenHash) {
            note.hasGivenHash = false;
            RuntimeMembers.UID_HASH.write(operator, null);
            if (operator instanceof SinkTransformation) {
                SinkHashes.clear(operator);
            } else if (operator instanceof SourceTransformation<?, ?, ?> source) {
                ResumedSource.unwrap(source);
            }
        }
    }

    /**
     * The job may yet start from a checkpoint that the client never sees, as under high
     * availability. If that is of plan versions 1 to 3, an operator finds its state by its early
     * id. That id depends on the order of namesakes, so they use it only at the user's word.
     */
    private void assignWithoutSavepoint(JobOperator operator) {
        if (earlyVersion && operator.hasCoordinator()) {
            return;
        }
        setUid(operator, plainUid(operator).orElse(operator.defaultUid.toString()));
        if (!operator.hasCoordinator() && (earlyVersion || !namesakes.contains(operator))) {
            operator.note.hasGivenHash = true;
            if (operator.hasWriter()) {
                SinkHashes.setEarly(operator);
            } else {
                operator.transformation.setUidHash(operator.earlyId.toHexString());
            }
        }
    }

    private void assign(JobOperator operator, StateMatcher matcher) {
        StoredOperator stored = matcher.storedOf(operator).orElse(null);
        if (earlyVersion
                && operator.hasCoordinator()
                && stored != null
                && stored.id.equals(operator.earlyId)) {
            return;
        }
        // The plain uid is not free if a namesake's state lies under it.
        String uid =
                plainUid(operator)
                        .filter(
                                plain ->
                                        matcher.savepoint
                                                .find(StateMatcher.idOf(plain))
                                                .filter(other -> !other.equals(stored))
                                                .isEmpty())
                        .orElse(operator.defaultUid.toString());
        setUid(operator, uid);
        if (stored != null && !uid.equals(stored.uid)) {
            restoreFrom(operator, stored, matcher.savepoint);
        }
    }

    private Optional<String> plainUid(JobOperator operator) {
        return operator.endpointUid()
                .filter(uid -> !namesakes.contains(operator) && !explicitUids.contains(uid));
    }

    private static void setUid(JobOperator operator, String uid) {
        operator.transformation.setUid(uid);
        operator.note.givenUid = uid;
    }

    private static void restoreFrom(JobOperator operator, StoredOperator stored, Savepoint from) {
        operator.note.hasGivenHash = true;
        if (operator.hasWriter()) {
            SinkHashes.setStored(operator, stored, from);
            return;
        }
        ByteStreamStateHandle coordinator = stored.state.getCoordinatorState();
        if (coordinator != null) {
            if (!(operator.transformation instanceof SourceTransformation<?, ?, ?> source)) {
                // Nothing can bring it that state, so Flink is left to refuse the restore.
                return;
            }
            ResumedSource.wrap(source, coordinator.getData());
        }
        if (stored.hasState() || stored.state.isFullyFinished()) {
            operator.transformation.setUidHash(stored.id.toHexString());
        }
    }

    /**
     * Flink takes a task's count of key groups from any one operator of its chain, and gives one
     * that is not in the savepoint the default count. Only a count that is set is safe from that.
     */
    private static void keepKeyGroups(JobOperator operator, StoredOperator stored) {
        int count = stored.state.getMaxParallelism();
        int parallelism = Math.max(1, operator.node.getParallelism());
        if (stored.hasKeyedState()
                && operator.transformation.getMaxParallelism() <= 0
                && count != KeyGroupRangeAssignment.computeDefaultMaxParallelism(parallelism)) {
            operator.transformation.setMaxParallelism(count);
        }
    }
}
