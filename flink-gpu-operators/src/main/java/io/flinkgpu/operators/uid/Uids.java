package io.flinkgpu.operators.uid;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.shaded.guava33.com.google.common.collect.MapMaker;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.jspecify.annotations.Nullable;

/**
 * Collects what the default uids of a job's operators are made of, while the job is built.
 *
 * <p>Until the job is complete, an operator of ours has the uid that plan versions 1 to 3 gave it:
 * {@code gpu-NAME}, then {@code gpu-NAME-2} and so on in the order of building. Savepoints of those
 * versions know it by that.
 */
@Internal
public final class Uids {
    private static final String PREFIX = "gpu-";

    /** A transformation has no room for this. The keys are weak, and compared by identity. */
    private static final Map<Transformation<?>, Note> NOTES = new MapMaker().weakKeys().makeMap();

    private Uids() {}

    /** Registers an operator of ours, unless it has a uid already. */
    public static void ensure(DataStream<?> stream, String name) {
        ensure(stream.getExecutionEnvironment(), stream.getTransformation(), name);
    }

    public static void ensure(
            StreamExecutionEnvironment env, Transformation<?> operator, String name) {
        if (operator.getUid() != null) {
            return;
        }
        Set<String> taken =
                JobOperators.withInputs(env.getTransformations()).stream()
                        .map(Uids::uidWhileBuilding)
                        .filter(Objects::nonNull)
                        .collect(Collectors.toSet());
        String uid = PREFIX + name;
        for (int number = 2; taken.contains(uid); number++) {
            uid = PREFIX + name + "-" + number;
        }
        Note note = noteFor(operator);
        note.plainUid = PREFIX + name;
        note.numberedUid = uid;
        note.givenUid = uid;
        operator.setUid(uid);
        if (!env.getTransformations().isEmpty()) {
            UidHook.addTo(env, operator);
        }
    }

    private static @Nullable String uidWhileBuilding(Transformation<?> operator) {
        Note note = NOTES.get(operator);
        return note == null || isExplicit(operator) ? operator.getUid() : note.numberedUid;
    }

    /** Sets the user's own uid, which stays as it is even if it spells a default one. */
    public static void setExplicit(Transformation<?> operator, String uid) {
        noteFor(operator).givenUid = null;
        operator.setUid(uid);
    }

    /** Records what a transformation gives, and the expressions that it groups its input by. */
    public static void describe(Transformation<?> operator, Lineage results, List<String> keys) {
        Note note = noteFor(operator);
        note.lineage = results;
        note.keys = keys;
    }

    /** Records which input of a join is which, since each has state of its own. */
    public static void describeSides(Transformation<?> join, List<Lineage> leftAndRight) {
        noteFor(join).sides = leftAndRight;
    }

    /** Marks a source or a sink. While no other has its name, its uid is {@code gpu-NAME}. */
    public static void markEndpoint(Transformation<?> operator, String name) {
        Note note = noteFor(operator);
        note.plainUid = PREFIX + name;
        note.isEndpoint = true;
    }

    public static void markFromSql(Transformation<?> operator) {
        noteFor(operator).isFromSql = true;
    }

    /** Whether this operator has been registered with {@link #ensure}. */
    public static boolean isOurs(Transformation<?> operator) {
        return noteOf(operator).filter(note -> note.numberedUid != null).isPresent();
    }

    /** Of any stream of the job, also one that stock operators make. */
    public static Lineage lineageOf(Transformation<?> stream) {
        return new StreamLineages().of(stream);
    }

    /** Has the uids of an environment's job set once that is complete. */
    public static void assignIn(StreamExecutionEnvironment env, Transformation<?> part) {
        UidHook.addTo(env, part);
    }

    /** Sets the uids of a translated SQL plan, and returns the transformations to give to Flink. */
    public static List<Transformation<?>> assignIn(
            StreamExecutionEnvironment env, List<Transformation<?>> plan) {
        return UidHook.addTo(env, plan);
    }

    static boolean isExplicit(Transformation<?> operator) {
        String uid = operator.getUid();
        return uid != null && noteOf(operator).filter(note -> uid.equals(note.givenUid)).isEmpty();
    }

    static String labelOf(String plainUid) {
        return plainUid.substring(PREFIX.length());
    }

    static Optional<Note> noteOf(Transformation<?> operator) {
        return Optional.ofNullable(NOTES.get(operator));
    }

    static Note noteFor(Transformation<?> operator) {
        return NOTES.computeIfAbsent(operator, unused -> new Note());
    }
}
