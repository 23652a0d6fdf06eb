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
    private static final Pattern DIGIT_BOUNDARY =
            Pattern.compile("(?<=\\d)(?=\\D)|(?<=\\D)(?=\\d)");
    private static final Comparator<String> NATURAL =
            Comparator.comparing(
                            (String name) -> DIGIT_BOUNDARY.split(name),
                            (left, right) -> Arrays.compare(left, right, QueryNames::compareParts))
                    .thenComparing(Comparator.naturalOrder());

    private final List<Run.QueryText> queries;

    /** Sorts the queries. Those with the same name are numbered in the order of the given list. */
    QueryNames(List<Run.QueryText> queries) {
        this.queries =
                queries.stream()
                        .distinct()
                        .sorted(Comparator.comparing(Run.QueryText::name, NATURAL))
                        .toList();
    }

    private static int compareParts(String left, String right) {
        return NUMBER.matcher(left).matches() && NUMBER.matcher(right).matches()
                ? new BigInteger(left).compareTo(new BigInteger(right))
                : left.compareToIgnoreCase(right);
    }

    List<Run.QueryText> queries() {
        return queries;
    }

    int position(Run.QueryText query) {
        return queries.indexOf(query);
    }

    String label(Run.QueryText query) {
        List<Run.QueryText> namesakes =
                queries.stream().filter(other -> other.name().equals(query.name())).toList();
        return namesakes.size() == 1
                ? query.name()
                : query.name() + " #" + (namesakes.indexOf(query) + 1);
    }

    /** Returns the HTML id of the query's SQL in the page. */
    String anchor(Run.QueryText query) {
        return "query-" + position(query);
    }

    MarkupElement link(Run.QueryText query) {
        return MarkupElement.of("a").with("href", "#" + anchor(query)).text(label(query));
    }
}
