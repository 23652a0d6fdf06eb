package io.flinkgpu.operators.uid;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The uid of an operator that the user has given none. A savepoint holds nothing about an operator
 * but its name and uid, so the uid says all that a restore must know after the job has changed.
 *
 * <pre>
 * uid = "gpu-v4/" label "/" source ("," source)* "/" keys ("-" side)* "/" rows ["/" twin]
 * </pre>
 *
 * <p>This is a stored format, which came with {@code gpu.sql.plan-version} 4. In the label and the
 * sources, "%", "/" and "," are written as in a URL.
 *
 * @param label the kind of operator, and for one of ours the names of its results
 * @param keys a digest of the expressions that it groups by
 * @param sides for a join, digests of the left and the right input's sources, and then of their
 *     rows.
 * @param rows the {@link Lineage#rows} of its results
 * @param twin empty, or what tells it from the job's other operators with the same uid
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

    /** A label as a uid holds it. */
    static String shorten(String label) {
        return label.length() > MAX_LABEL_LENGTH
                ? escape(label.substring(0, label.offsetByCodePoints(0, MAX_LABEL_LENGTH / 2)))
                        + Lineage.digest(List.of(label))
                : escape(label);
    }

    /** Empty for any other uid. */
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

    /** Whether the two are fed alike, and differ at most in what they feed. */
    boolean isTwinOf(DefaultUid other) {
        return withTwin("").equals(other.withTwin(""));
    }

    /** Whether the two may be one operator, before and after a change such as a new filter. */
    boolean hasSameSourcesAndKeys(DefaultUid other) {
        return hasSameKeys(other) && sources.equals(other.sources);
    }

    /** Whether the two may be one operator, before and after sources were added or removed. */
    boolean hasNestedSourcesAndSameKeys(DefaultUid other) {
        return hasSameKeys(other) && hasNestedSources(other);
    }

    boolean hasNestedSources(DefaultUid other) {
        return sources.containsAll(other.sources) || other.sources.containsAll(sources);
    }

    private boolean hasSameKeys(DefaultUid other) {
        return label.equals(other.label) && keys.equals(other.keys) && !hasSwappedSides(other);
    }

    /** Whether an input of this join is on the opposite side of the other, and only there. */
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
