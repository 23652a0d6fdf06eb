package io.flinkgpu.operators.uid;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The uid of an operator that has no explicit one. A savepoint identifies an operator only by its
 * name and uid, so the uid holds all that a restore needs to find the operator in a changed job.
 *
 * <pre>
 * uid = "gpu-v4/" label "/" source ("," source)* "/" keys ("-" side)* "/" rows ["/" twin]
 * </pre>
 *
 * <p>This is a stored format, which savepoints have from {@code gpu.sql.plan-version} 4 on. In the
 * label and the sources, "%", "/" and "," are percent-encoded as in a URL.
 *
 * @param label the kind of operator and, for a GPU operator, the names of its results
 * @param sources the {@link Lineage#sources} of its results, or their digest if they are too long
 * @param keys a digest of the expressions that it groups by
 * @param sides for a join, four digests: of the left and the right input's sources, and then of the
 *     left and the right input's rows. It is empty for other operators.
 * @param rows the {@link Lineage#rows} of its results
 * @param twin a suffix that distinguishes it from other operators of the job whose uid is otherwise
 *     equal; empty if there are none
 */
record DefaultUid(
        String label,
        Set<String> sources,
        String keys,
        List<String> sides,
        String rows,
        String twin) {
    /** The first {@code gpu.sql.plan-version} with these uids. */
    static final int PLAN_VERSION = 4;

    private static final String PREFIX = "gpu-v4";
    private static final int SHORT_DIGEST_LENGTH = 8;

    /** Flink fails a checkpoint if a uid has more than 65,535 bytes. */
    private static final int MAX_LABEL_LENGTH = 200;

    private static final int MAX_SOURCES_LENGTH = 4000;

    static DefaultUid of(String label, List<String> keys, List<Lineage> sides, Lineage lineage) {
        List<String> sources = lineage.sources().stream().map(DefaultUid::escape).sorted().toList();
        return new DefaultUid(
                shorten(label),
                String.join(",", sources).length() > MAX_SOURCES_LENGTH
                        ? Set.of(Lineage.digest(sources))
                        : Set.copyOf(sources),
                shortDigest(keys),
                Stream.concat(
                                sides.stream()
                                        .map(side -> side.sources().stream().sorted().toList()),
                                sides.stream().map(side -> List.of(side.rows())))
                        .map(DefaultUid::shortDigest)
                        .toList(),
                lineage.rows(),
                "");
    }

    private static String shortDigest(List<String> parts) {
        return Lineage.digest(parts).substring(0, SHORT_DIGEST_LENGTH);
    }

    /**
     * Returns a label as it appears in a uid: escaped and, if it is too long, cut and followed by
     * its digest.
     */
    static String shorten(String label) {
        return label.length() > MAX_LABEL_LENGTH
                ? escape(label.substring(0, label.offsetByCodePoints(0, MAX_LABEL_LENGTH / 2)))
                        + Lineage.digest(List.of(label))
                : escape(label);
    }

    /** Parses a default uid, and returns empty for any other uid. */
    static Optional<DefaultUid> parse(String uid) {
        String[] parts = uid.split("/", -1);
        if (!parts[0].equals(PREFIX) || parts.length < 5 || parts.length > 6) {
            return Optional.empty();
        }
        List<String> keysAndSides = List.of(parts[3].split("-", -1));
        return Optional.of(
                new DefaultUid(
                        parts[1],
                        Set.copyOf(Arrays.asList(parts[2].split(",", -1))),
                        keysAndSides.get(0),
                        keysAndSides.subList(1, keysAndSides.size()),
                        parts[4],
                        parts.length == 6 ? parts[5] : ""));
    }

    private static String escape(String text) {
        return text.replace("%", "%25").replace("/", "%2F").replace(",", "%2C");
    }

    DefaultUid withTwin(String other) {
        return new DefaultUid(label, sources, keys, sides, rows, other);
    }

    /** Returns whether the two uids are equal apart from their twin suffix. */
    boolean isTwinOf(DefaultUid other) {
        return withTwin("").equals(other.withTwin(""));
    }

    /**
     * Returns whether the two uids may belong to one operator before and after a change that keeps
     * its sources and keys, such as a new filter.
     */
    boolean hasSameSourcesAndKeys(DefaultUid other) {
        return hasSameKeys(other) && sources.equals(other.sources);
    }

    /**
     * Returns whether the two uids may belong to one operator before and after sources were added
     * or removed.
     */
    boolean hasNestedSourcesAndSameKeys(DefaultUid other) {
        return hasSameKeys(other) && hasNestedSources(other);
    }

    /** Returns whether the sources of one uid include all sources of the other. */
    boolean hasNestedSources(DefaultUid other) {
        return sources.containsAll(other.sources) || other.sources.containsAll(sources);
    }

    private boolean hasSameKeys(DefaultUid other) {
        return label.equals(other.label) && keys.equals(other.keys) && !hasSwappedSides(other);
    }

    /**
     * Returns whether an input of this join is on the opposite side in the other join, and is not
     * on both sides of either.
     */
    boolean hasSwappedSides(DefaultUid other) {
        return sides.size() == other.sides.size()
                && IntStream.range(0, sides.size())
                        .anyMatch(
                                side -> {
                                    int opposite = side ^ 1;
                                    String input = sides.get(side);
                                    return input.equals(other.sides.get(opposite))
                                            && !input.equals(other.sides.get(side))
                                            && !input.equals(sides.get(opposite));
                                });
    }

    @Override
    public String toString() {
        String sorted = sources.stream().sorted().collect(Collectors.joining(","));
        String keysAndSides =
                Stream.concat(Stream.of(keys), sides.stream()).collect(Collectors.joining("-"));
        return String.join("/", PREFIX, label, sorted, keysAndSides, rows)
                + (twin.isEmpty() ? "" : "/" + twin);
    }
}
