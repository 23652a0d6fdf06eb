package io.flinkgpu.operators.uid;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The uid of an operator that the user has given none. A savepoint holds nothing about an operator
 * but its name and uid, so the uid says all that a restore must know after the job has changed.
 *
 * <pre>
 * uid = "gpu-v4/" label "/" source ("," source)* "/" keys "/" rows ["/" twin]
 * </pre>
 *
 * <p>This is a stored format, which came with {@code gpu.sql.plan-version} 4. In the label and the
 * sources, "%", "/" and "," are written as in a URL.
 *
 * @param label the kind of operator, and for one of ours the names of its results
 * @param keys a digest of the expressions that it groups by
 * @param rows the {@link Lineage#rows} of its results
 * @param twin empty, or what tells it from the job's other operators with the same uid
 */
record DefaultUid(String label, Set<String> sources, String keys, String rows, String twin) {
    /** The first {@code gpu.sql.plan-version} with these uids. */
    static final int PLAN_VERSION = 4;

    private static final String PREFIX = "gpu-v4";
    private static final int KEYS_LENGTH = 8;

    /** Flink fails a checkpoint if a uid has more than 65,535 bytes. */
    private static final int MAX_LABEL_LENGTH = 200;

    private static final int MAX_SOURCES_LENGTH = 4000;

    static DefaultUid of(String label, List<String> keys, Lineage lineage) {
        List<String> sources = lineage.sources().stream().map(DefaultUid::escape).sorted().toList();
        return new DefaultUid(
                shorten(label),
                String.join(",", sources).length() > MAX_SOURCES_LENGTH
                        ? Set.of(Lineage.digest(sources))
                        : Set.copyOf(sources),
                Lineage.digest(keys).substring(0, KEYS_LENGTH),
                lineage.rows(),
                "");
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
        return Optional.of(
                new DefaultUid(
                        parts[1],
                        Set.copyOf(Arrays.asList(parts[2].split(",", -1))),
                        parts[3],
                        parts[4],
                        parts.length == 6 ? parts[5] : ""));
    }

    private static String escape(String text) {
        return text.replace("%", "%25").replace("/", "%2F").replace(",", "%2C");
    }

    DefaultUid withTwin(String other) {
        return new DefaultUid(label, sources, keys, rows, other);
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
        return label.equals(other.label) && keys.equals(other.keys);
    }

    @Override
    public String toString() {
        String sorted = sources.stream().sorted().collect(Collectors.joining(","));
        return String.join("/", PREFIX, label, sorted, keys, rows)
                + (twin.isEmpty() ? "" : "/" + twin);
    }
}
