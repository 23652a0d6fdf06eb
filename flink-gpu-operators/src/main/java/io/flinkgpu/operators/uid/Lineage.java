package io.flinkgpu.operators.uid;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hasher;
import org.apache.flink.shaded.guava33.com.google.common.hash.Hashing;
import org.apache.flink.streaming.api.lineage.LineageVertexProvider;

/**
 * Describes where a stream's rows come from, in the terms of the user's query and not of the
 * operators that run it. Default uids are made of lineages, so every text that goes into one is a
 * stored format, which savepoints depend on.
 *
 * @param sources the Kafka topics that the rows come from, and the names of other sources
 * @param rows a digest of those sources, and of the filters and keyed steps that followed
 * @param columns for the name of each computed or renamed column, a digest of its expression
 */
@Internal
public record Lineage(Set<String> sources, String rows, Map<String, String> columns) {
    private static final int DIGEST_LENGTH = 16;
    private static final Pattern TOPIC_LIST = Pattern.compile("[\\w.,-]+");

    /**
     * Returns the lineage of a source.
     *
     * @param topics the Kafka topics that it reads. If there are none, the name identifies the
     *     source.
     */
    public static Lineage ofSource(String name, Collection<String> topics) {
        List<String> parts = new ArrayList<>(topics.stream().sorted().toList());
        parts.add(name);
        return new Lineage(
                topics.isEmpty() ? Set.of(name) : Set.copyOf(topics), digest(parts), Map.of());
    }

    /**
     * Returns the topics that a Kafka source or sink lists. The result is empty for a topic
     * pattern, and for any other connector.
     */
    public static List<String> topicsOf(Object connector) {
        return connector instanceof LineageVertexProvider provider
                ? Optional.ofNullable(provider.getLineageVertex()).stream()
                        .flatMap(vertex -> vertex.datasets().stream())
                        .filter(dataset -> String.valueOf(dataset.namespace()).startsWith("kafka:"))
                        .flatMap(dataset -> topicsIn(dataset.name()).stream())
                        .toList()
                : List.of();
    }

    private static List<String> topicsIn(String dataset) {
        return TOPIC_LIST.matcher(dataset).matches()
                ? Arrays.asList(dataset.split(",", -1))
                : List.of();
    }

    /**
     * Returns the lineage of a step's results. Columns keep their names through the step.
     *
     * @param step the texts that describe the step
     */
    public static Lineage after(List<Lineage> inputs, List<String> step) {
        List<String> parts = new ArrayList<>(step);
        Map<String, String> columns = new HashMap<>();
        for (Lineage input : inputs) {
            parts.add(input.rows);
            input.columns.forEach(columns::putIfAbsent);
        }
        return new Lineage(
                inputs.stream()
                        .flatMap(input -> input.sources.stream())
                        .collect(Collectors.toUnmodifiableSet()),
                digest(parts),
                columns);
    }

    public Lineage then(List<String> step) {
        return after(List.of(this), step);
    }

    /**
     * Returns the lineage after a projection, which changes the columns but not the rows.
     *
     * @param expressions a text for each new column, in which input columns appear as their {@link
     *     #column} texts
     */
    public Lineage withColumns(List<String> names, List<String> expressions) {
        Map<String, String> defined = new HashMap<>();
        for (int index = 0; index < names.size(); index++) {
            defined.put(names.get(index), expressions.get(index));
        }
        return new Lineage(sources, rows, defined);
    }

    /**
     * Returns the text that identifies what a column holds. Neither a filter nor renaming the
     * column changes it.
     */
    public String column(String name) {
        return columns.getOrDefault(name, name);
    }

    /** Returns a digest of the texts, as 16 hexadecimal digits that are the same in every JVM. */
    public static String digest(List<String> parts) {
        Hasher hasher = Hashing.sha256().newHasher();
        parts.forEach(part -> hasher.putInt(part.length()).putString(part, UTF_8));
        return hasher.hash().toString().substring(0, DIGEST_LENGTH);
    }
}
