package io.flinkgpu.operators.uid;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.streaming.api.operators.CoordinatedOperatorFactory;
import org.apache.flink.streaming.api.transformations.SinkTransformation;

/** An operator of the job that is being built. A sink counts as one, and is named as its writer. */
final class JobOperator {
    final Transformation<?> transformation;
    final Note note;
    final StreamNode node;
    final String name;
    final String nameWithoutCounts;

    /** Whether the user or a compiled plan has said where its state lies. */
    final boolean isExplicit;

    /**
     * The id that it has before any default uid is set: from its explicit or numbered uid, or else
     * from the shape of the job. Plan versions 1 to 3 stored its state under this id, if the job
     * had the same shape then.
     */
    final OperatorID earlyId;

    /** For a sink, the early ids of its committer and then of its global committer, if any. */
    final List<OperatorID> committerIds = new ArrayList<>();

    /** The operators that it reads directly, in the order of its edges. */
    final List<JobOperator> inputs = new ArrayList<>();

    final Set<JobOperator> upstream = new LinkedHashSet<>();
    final Set<JobOperator> downstream = new LinkedHashSet<>();

    DefaultUid defaultUid;

    JobOperator(
            Transformation<?> transformation,
            StreamNode node,
            OperatorID earlyId,
            Lineage lineage) {
        this.transformation = transformation;
        this.node = node;
        this.earlyId = earlyId;
        note = Uids.noteFor(transformation);
        name = node.getOperatorName();
        nameWithoutCounts = OperatorNames.withoutCounts(name);
        isExplicit = Uids.isExplicit(transformation) || node.getUserHash() != null;
        defaultUid =
                DefaultUid.of(
                        note.plainUid == null ? nameWithoutCounts : Uids.labelOf(note.plainUid),
                        note.keys,
                        note.sides,
                        lineage);
    }

    boolean isSource() {
        return upstream.isEmpty();
    }

    boolean isLast() {
        return downstream.isEmpty();
    }

    boolean hasWriter() {
        return transformation instanceof SinkTransformation;
    }

    /** Flink finds a coordinator's state only by its operator's uid, and never by a uid hash. */
    boolean hasCoordinator() {
        return node.getOperatorFactory() instanceof CoordinatedOperatorFactory;
    }

    /** The sources that feed it; for a source, itself. */
    List<JobOperator> sources() {
        return isSource()
                ? List.of(this)
                : upstream.stream().filter(JobOperator::isSource).toList();
    }

    /** The uid that a source or a sink has while no other has its name. */
    Optional<String> endpointUid() {
        return note.isEndpoint ? Optional.ofNullable(note.plainUid) : Optional.empty();
    }

    /** A digest of the sinks that its results reach, which tells it from its twins. */
    String consumers() {
        return Lineage.digest(
                downstream.stream()
                        .filter(JobOperator::isLast)
                        .map(JobOperator::sinkIdentity)
                        .sorted()
                        .toList());
    }

    private String sinkIdentity() {
        if (isExplicit) {
            return String.valueOf(transformation.getUid());
        }
        // All sinks of the DataStream API have one name, unless the user gives another.
        List<String> topics =
                !note.isEndpoint && transformation instanceof SinkTransformation<?, ?> sink
                        ? Lineage.topicsOf(sink.getSink())
                        : List.of();
        return defaultUid.withTwin("") + String.join(",", topics);
    }

    @Override
    public String toString() {
        return "'" + name + "' (uid " + (isExplicit ? transformation.getUid() : defaultUid) + ")";
    }
}
