package io.flinkgpu.operators.uid;

import io.flinkgpu.core.internals.RuntimeMembers;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.datastream.CustomSinkOperatorUidHashes;

/** Tells a sink where the state of its writer and of its committers lies. */
final class SinkHashes {
    /** A sink takes its hashes only when it is made, and Flink's planner makes it without any. */
    private SinkHashes() {}

    static void clear(Transformation<?> sink) {
        RuntimeMembers.SINK_UID_HASHES.write(sink, CustomSinkOperatorUidHashes.DEFAULT);
    }

    /** The ids that the sink has without a default uid. */
    static void setEarly(JobOperator sink) {
        set(sink, sink.earlyId, earlyCommitter(sink, 0), earlyCommitter(sink, 1));
    }

    /** The ids of a stored writer and of the committers that belong to it. */
    static void setStored(JobOperator sink, StoredOperator writer, Savepoint savepoint) {
        if (writer.uid != null) {
            // Flink derives these from the sink's uid.
            set(
                    sink,
                    writer.id,
                    Optional.of(StateMatcher.idOf("Sink Committer: " + writer.uid)),
                    Optional.of(StateMatcher.idOf("Sink " + writer.uid + " Global Committer")));
        } else {
            Optional<StoredOperator> committer = named(writer, "Committer", writer, savepoint);
            Optional<StoredOperator> global =
                    named(writer, "Global Committer", committer.orElse(writer), savepoint);
            set(
                    sink,
                    writer.id,
                    committer.map(each -> each.id).or(() -> earlyCommitter(sink, 0)),
                    global.map(each -> each.id).or(() -> earlyCommitter(sink, 1)));
        }
    }

    /** The operator whose name is the writer's with this role; of several, the input's reader. */
    private static Optional<StoredOperator> named(
            StoredOperator writer, String role, StoredOperator input, Savepoint savepoint) {
        String name = writer.name.replaceFirst("Writer$", role);
        List<StoredOperator> found =
                savepoint.operators.stream()
                        .filter(each -> each.uid == null && each.name.equals(name))
                        .toList();
        return found.size() < 2
                ? found.stream().findAny()
                : ShapeIds.readersOf(List.of(input), 1, savepoint).stream()
                        .filter(found::contains)
                        .findAny();
    }

    private static Optional<OperatorID> earlyCommitter(JobOperator sink, int index) {
        return sink.committerIds.stream().skip(index).findFirst();
    }

    private static void set(
            JobOperator sink,
            OperatorID writer,
            Optional<OperatorID> committer,
            Optional<OperatorID> globalCommitter) {
        CustomSinkOperatorUidHashes.SinkOperatorUidHashesBuilder hashes =
                CustomSinkOperatorUidHashes.builder().setWriterUidHash(writer.toHexString());
        committer.map(OperatorID::toHexString).ifPresent(hashes::setCommitterUidHash);
        globalCommitter.map(OperatorID::toHexString).ifPresent(hashes::setGlobalCommitterUidHash);
        RuntimeMembers.SINK_UID_HASHES.write(sink.transformation, hashes.build());
    }
}
