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
 * Where a stream's rows come from, in the terms of the user's query and not of the operators that
 * run it. Default uids are made of this, so savepoints depend on every text that goes into it.
 *
 * @param sources the Kafka topics that the rows come from, and the names of other sources
 * @param rows a digest of those sources, and of the filters and keyed steps since
 * @param columns for the name of each computed or renamed column, a digest of its expression
 */
@Internal
public record Lineage(Set<String> sources, String rows, Map<String, String> columns) {
    private static final int DIGEST_LENGTH = 16;
    private static final Pattern TOPIC_LIST = Pattern.compile("[\\w.,-]+");

    /** A source of that name, which reads these topics or, if there are none, anything else. */
    public static Lineage ofSource(String name, Collection<String> topics) {
        List<String> parts = new ArrayList<>(topics.stream().sorted().toList());
        parts.add(name);
        return new Lineage(
                topics.isEmpty() ? Set.of(name) : Set.copyOf(topics), digest(parts), Map.of());
    }

    /** The topics of a Kafka source or sink that lists them. One with a pattern has none. */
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

    /** The results of a step that the texts describe. Columns keep their names through it. */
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

    /** The lineage after a projection, whose expressions are over {@link #column}s. */
    public Lineage withColumns(List<String> names, List<String> expressions) {
        Map<String, String> defined = new HashMap<>();
        for (int index = 0; index < names.size(); index++) {
            defined.put(names.get(index), expressions.get(index));
        }
        return new Lineage(sources, rows, defined);
    }

    /** What a column holds. Neither a filter nor another name for it changes this. */
    public String column(String name) {
        return columns.getOrDefault(name, name);
    }

    /** Hexadecimal digits, which are the same in every JVM. */
    public static String digest(List<String> parts) {
        Hasher hasher = Hashing.sha256().newHasher();
        parts.forEach(part -> hasher.putInt(part.length()).putString(part, UTF_8));
        return hasher.hash().toString().substring(0, DIGEST_LENGTH);
    }
}
