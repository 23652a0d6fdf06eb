package io.flinkgpu.flinksuite;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the changelogs that Flink's tests print, such as {@code -U[a, 1]} or {@code (false,a,1)}.
 */
final class Changelog {
    private static final Pattern CHANGE =
            Pattern.compile(
                    "(?<kind>\\+I|-U|\\+U|-D|\\(true,|\\(false,)(?<row>.*)", Pattern.DOTALL);

    private Changelog() {}

    /**
     * How often each row is added, less how often it is retracted, without the rows for which that
     * is zero. Many tests sort their changes, so the order plays no part.
     *
     * @return empty if an element is no change
     */
    static Optional<Map<String, Integer>> fold(List<String> changes) {
        Map<String, Integer> counts = new TreeMap<>();
        for (String change : changes) {
            Matcher parts = CHANGE.matcher(change);
            if (!parts.matches()) {
                return Optional.empty();
            }
            String kind = parts.group("kind");
            int sign = kind.startsWith("-") || kind.equals("(false,") ? -1 : 1;
            counts.merge(parts.group("row"), sign, Integer::sum);
        }
        counts.values().removeIf(count -> count == 0);
        return Optional.of(counts);
    }
}
