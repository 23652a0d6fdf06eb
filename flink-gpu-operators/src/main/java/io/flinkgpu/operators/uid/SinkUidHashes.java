package io.flinkgpu.operators.uid;

import io.flinkgpu.core.internals.RuntimeMembers;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.datastream.CustomSinkOperatorUidHashes;

/** Sets a sink's uid hashes: the operator ids that its writer and committers restore from. */
final class SinkUidHashes {
    /** A sink takes its hashes only when it is made, and Flink's planner makes it without any. */
    private SinkUidHashes() {}

    static void clear(Transformation<?> sink) {
        RuntimeMembers.SINK_UID_HASHES.write(sink, CustomSinkOperatorUidHashes.DEFAULT);
    }

    /** Makes a sink restore from its legacy ids, which it would have without a default uid. */
    static void setLegacy(JobOperator sink) {
        set(sink, sink.legacyId, legacyCommitterId(sink, 0), legacyCommitterId(sink, 1));
    }

    /** Makes a sink restore from a stored writer, and from the committers that belong to it. */
    static void setStored(JobOperator sink, StoredOperator writer, Savepoint savepoint) {
        if (writer.uid != null) {
            // Flink derives these from the sink's uid.
            set(
                    sink,
                    writer.id,
                    Optional.of(StateMatcher.idOf("Sink Committer: " + writer.uid)),
                    Optional.of(StateMatcher.idOf("Sink " + writer.uid + " Global Committer")));
        } else {
            Optional<StoredOperator> committer =
                    findCommitter(writer, "Committer", writer, savepoint);
            Optional<StoredOperator> global =
                    findCommitter(writer, "Global Committer", committer.orElse(writer), savepoint);
            set(
                    sink,
                    writer.id,
                    committer.map(each -> each.id).or(() -> legacyCommitterId(sink, 0)),
                    global.map(each -> each.id).or(() -> legacyCommitterId(sink, 1)));
        }
    }

    /**
     * Finds the stored operator that is named like the writer, with the role in place of "Writer".
     * If there are several, it returns the one that read the given input.
     */
    private static Optional<StoredOperator> findCommitter(
            StoredOperator writer, String role, StoredOperator input, Savepoint savepoint) {
        String name = writer.name.replaceFirst("Writer$", role);
        List<StoredOperator> found =
                savepoint.operators.stream()
                        .filter(each -> each.uid == null && each.name.equals(name))
                        .toList();
        return found.size() < 2
                ? found.stream().findAny()
                : GeneratedOperatorIds.readersOf(List.of(input), 1, savepoint).stream()
                        .filter(found::contains)
                        .findAny();
    }

    private static Optional<OperatorID> legacyCommitterId(JobOperator sink, int index) {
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
