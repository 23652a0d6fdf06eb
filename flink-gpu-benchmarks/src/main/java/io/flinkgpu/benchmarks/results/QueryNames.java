package io.flinkgpu.benchmarks.results;

import java.math.BigInteger;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Sorts queries in natural order, with q2 before q10, and gives different labels to queries that
 * have the same name but different SQL.
 */
final class QueryNames {
    private static final Pattern NUMBER = Pattern.compile("\\d+");
    private static final Pattern DIGIT_BOUNDARY = Pattern.compile("(?<=\\d)(?=\\D)|(?<=\\D)(?=\\d)");
    private static final Comparator<String> NATURAL =
            Comparator.comparing(
                            (String name) -> DIGIT_BOUNDARY.split(name),
                            (left, right) -> Arrays.compare(left, right, QueryNames::compareParts))
                    .thenComparing(Comparator.naturalOrder());

    private final List<Run.Query> queries;

    /** Sorts the queries. Those with the same name are numbered in the order of the given list. */
    QueryNames(List<Run.Query> queries) {
        this.queries =
                queries.stream()
                        .distinct()
                        .sorted(Comparator.comparing(Run.Query::name, NATURAL))
                        .toList();
    }

    private static int compareParts(String left, String right) {
        return NUMBER.matcher(left).matches() && NUMBER.matcher(right).matches()
                ? new BigInteger(left).compareTo(new BigInteger(right))
                : left.compareToIgnoreCase(right);
    }

    List<Run.Query> queries() {
        return queries;
    }

    int position(Run.Query query) {
        return queries.indexOf(query);
    }

    String label(Run.Query query) {
        List<Run.Query> namesakes =
                queries.stream().filter(other -> other.name().equals(query.name())).toList();
        return namesakes.size() == 1
                ? query.name()
                : query.name() + " #" + (namesakes.indexOf(query) + 1);
    }

    /** Returns the HTML id of the query's SQL in the page. */
    String anchor(Run.Query query) {
        return "query-" + position(query);
    }

    Element link(Run.Query query) {
        return Element.of("a").with("href", "#" + anchor(query)).text(label(query));
    }
}
